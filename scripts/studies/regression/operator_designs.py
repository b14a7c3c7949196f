"""Designs whose term is a score's change, average or stock."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

import probdem
from scripts.studies.regression.common import (
    SLOPE,
    Case,
    Design,
    draw_control,
    draw_group_effects,
    draw_noise,
)
from scripts.studies.regression.measures import (
    Sample,
)

type DeriveFunction = Callable[[probdem.Draws], probdem.Draws]
# Each operator, with the fixed effects that commonly accompany it.
OPERATORS: dict[str, tuple[DeriveFunction, str]] = {
    "change": (lambda x: x.change(name="d"), " | year"),
    "five-year change": (lambda x: x.change(5, name="d"), " | cow + year"),
    "moving average": (lambda x: x.moving_average(5, name="d"), " | cow + year"),
    "period average": (lambda x: x.period_average(5, start=1981, name="d"), " | cow + year"),
    "country mean": (lambda x: x.country_mean(name="d"), " | year"),
    "stock": (lambda x: x.stock(0.1, name="d"), " | cow + year"),
}


def _apply_operator(derived: probdem.Draws, values: np.ndarray) -> np.ndarray:
    """Apply the operator of `derived` to `values`, which has one value per row of its source."""
    assert derived.derivation
    return derived.derivation.operator(derived.derivation.source.grid, values[:, None])[:, 0]


def build_operator_design(derive: DeriveFunction, effects: str, control_type: str) -> Design:
    """`control_type` is one of the following.

    plain: correlated with the underlying score in the same year.
    derived: that control, transformed by the same operator.
    input: an input of the score, transformed by the same operator and renamed.
    """
    is_input = control_type == "input"

    def simulate_case(sample: Sample, rng: Generator) -> Case:
        keys, inputs = sample.keys, sample.inputs if sample.inputs.size else ()
        derived = derive(probdem.Draws("x", keys, sample.draws, error=sample.error, inputs=inputs))
        z = sample.inputs.iloc[:, 0].to_numpy() if is_input else draw_control(sample, rng)
        z = z if control_type == "plain" else _apply_operator(derived, z)
        term = _apply_operator(derived, sample.true_scores)
        noise = 0.5 * draw_noise(keys, rng) + draw_group_effects(keys["year"], rng)
        data = keys.assign(z=z, y=SLOPE * term + 0.5 * z + noise * np.nanstd(term))
        panel = probdem.attach(data, derived, country="cow", system="cow")
        return Case(f"y ~ d + z{effects}", panel, "d")

    return Design(simulate_case, 300, with_inputs=is_input)


DESIGNS = {
    f"{name}, {control_type} control": build_operator_design(derive, effects, control_type)
    for name, (derive, effects) in OPERATORS.items()
    for control_type in ("plain", "derived", "input")
}

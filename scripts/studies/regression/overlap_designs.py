"""Designs with a control that overlaps the score: an input, or a function of its means."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from numpy.random import Generator

from scripts.studies.regression.common import (
    SLOPE,
    Case,
    Design,
    build_panel,
    draw_control,
    draw_noise,
)
from scripts.studies.regression.measures import (
    Sample,
)

MIN_CODED_ROWS = 300  # an input with fewer leaves too small a sample
TWO_WAY_EFFECTS = " | cow + year"

type DeriveFunction = Callable[[pd.Series, pd.DataFrame], pd.Series]
# A control computed from the posterior means, and the equivalent formula term if there is one.
DERIVED_CONTROLS: dict[str, tuple[DeriveFunction, str | None]] = {
    "product": (lambda x, data: x * data["group"], "x:group"),
    "centred product": (lambda x, data: (x - x.mean()) * (data["w"] - data["w"].mean()), None),
    "lag": (lambda x, data: x.groupby(data["cow"]).shift(), "l(x)"),
    "country mean": (lambda x, data: x.groupby(data["cow"]).transform("mean"), "ave(x, cow)"),
    "centring": (lambda x, data: x - x.groupby(data["cow"]).transform("mean"), None),
    "rank": (lambda x, data: x.rank(pct=True), "rank(x)"),
    "threshold": (lambda x, data: x > 0.25, "I(x > 0.25)"),
    "country maximum": (lambda x, data: x.groupby(data["cow"]).transform("max"), None),
    "running sum": (lambda x, data: x.groupby(data["cow"]).cumsum(), None),
    "noisy copy": (lambda x, data: x + 0.1 * data["w"].iloc[::-1].to_numpy(), None),
}


def _draw_moderators(sample: Sample, rng: Generator) -> dict[str, np.ndarray]:
    group = (sample.keys["cow"] >= 600).to_numpy(int)  # the Middle East, Asia and Oceania
    return {"group": group, "w": rng.normal(1, 1, len(group))}


def simulate_derived_column(sample: Sample, rng: Generator, *, derive: DeriveFunction) -> Case:
    y = SLOPE * sample.true_scores + 0.25 * draw_noise(sample.keys, rng)
    panel = build_panel(sample, y=y, **_draw_moderators(sample, rng))
    panel.data["derived"] = derive(panel.data["x"], panel.data)
    return Case("y ~ x + group + derived", panel)


def simulate_formula_term(sample: Sample, rng: Generator, *, term: str) -> Case:
    """The formula that the refusal of a derived column suggests, with an independent control."""
    z = draw_control(sample, rng)
    y = SLOPE * sample.true_scores + 0.5 * z + 0.25 * draw_noise(sample.keys, rng)
    panel = build_panel(sample, y=y, z=z, **_draw_moderators(sample, rng))
    return Case(f"y ~ x + group + {term} + z", panel)


def simulate_input_control(
    sample: Sample,
    rng: Generator,
    *,
    name: str,
    is_recoded: bool,
    effects: str = "",
    has_independent_control: bool = False,
) -> Case:
    """The input is reversed, rescaled and renamed. `is_recoded` changes 10% of its values."""
    values = sample.coded_inputs[name].to_numpy().copy()
    if is_recoded:
        coded_rows = np.flatnonzero(np.isfinite(values))
        levels = np.unique(values[coded_rows])
        rows = rng.choice(coded_rows, len(coded_rows) // 10, replace=False)
        level_indices = levels.searchsorted(values[rows]) + rng.integers(1, len(levels), len(rows))
        values[rows] = levels[level_indices % len(levels)]
    z = draw_control(sample, rng)
    y = SLOPE * sample.true_scores + (0.5 * z if has_independent_control else 0)
    y = y + 0.1 * values / np.nanstd(values) + 0.25 * draw_noise(sample.keys, rng)
    controls = "other + z" if has_independent_control else "other"
    panel = build_panel(sample, y=y, z=z, other=3 - 10 * values)
    return Case(f"y ~ x + {controls}{effects}", panel)


def simulate_random_input(sample: Sample, rng: Generator, *, effects: str) -> Case:
    """A randomly selected input, with an independent control."""
    name, is_recoded = rng.choice(_list_usable_inputs(sample.coded_inputs)), bool(rng.integers(2))
    return simulate_input_control(
        sample, rng, name=name, is_recoded=is_recoded, effects=effects, has_independent_control=True
    )


def _list_usable_inputs(coded_inputs: pd.DataFrame) -> list[str]:
    return [
        name
        for name, values in coded_inputs.items()
        if values.count() > MIN_CODED_ROWS and values.std() > 0
    ]


def build_designs(coded_inputs: pd.DataFrame) -> dict[str, Design]:
    designs = {}
    for label, (derive, _) in DERIVED_CONTROLS.items():
        simulate_case = partial(simulate_derived_column, derive=derive)
        designs[f"made from the means: {label}"] = Design(simulate_case, 12, is_paired=True)
    for label, (_, term) in DERIVED_CONTROLS.items():
        if term:
            simulate_case = partial(simulate_formula_term, term=term)
            designs[f"in the formula: {label}"] = Design(simulate_case, 60)
    input_names = _list_usable_inputs(coded_inputs)
    for name in input_names:
        for label, is_recoded, effects in (
            ("renamed", False, ""),
            ("changed", True, ""),
            ("changed, fixed effects", True, TWO_WAY_EFFECTS),
        ):
            simulate_case = partial(
                simulate_input_control, name=name, is_recoded=is_recoded, effects=effects
            )
            designs[f"input {label}: {name}"] = Design(simulate_case, 12, is_paired=True)
    if input_names:
        for suffix, effects in (("", ""), (", fixed effects", TWO_WAY_EFFECTS)):
            design = Design(partial(simulate_random_input, effects=effects), 100, is_paired=True)
            designs[f"input and independent control{suffix}"] = design
    return designs

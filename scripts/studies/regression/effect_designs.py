"""Effects on the outcome's scale. The estimand is the true model's average over the rows used."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import special

import probdem
from probdem.errors import EstimationError
from scripts.studies.regression.common import (
    REFUSED_RECORD,
    SLOPE,
    build_panel,
    create_rng,
    draw_control,
    draw_group_effects,
    evaluate_estimate,
    summarize_records,
)
from scripts.studies.regression.measures import (
    Sample,
    get_simulator,
)

LOW_SCORE, HIGH_SCORE = -1.0, 1.0  # in a contrast
_STEP = 1e-5  # of a central difference
_INVERSE_LINKS = {"gaussian": np.asarray, "logit": special.expit, "poisson": np.exp}


@dataclass(frozen=True)
class EffectDesign:
    formula: str
    family: str
    compute_predictor: Callable[[np.ndarray, np.ndarray], np.ndarray]  # of the score and control

    def simulate_panel(
        self, sample: Sample, rng: Generator
    ) -> tuple[probdem.Panel, dict[str, np.ndarray]]:
        """Return the panel, and each effect's true value in each row."""
        x, z = sample.true_scores, draw_control(sample, rng)
        country_effects = draw_group_effects(sample.keys["cow"], rng)
        offset = 0.5 * country_effects if "|" in self.formula else 0

        def compute_mean(x: np.ndarray | float, z: np.ndarray | float) -> np.ndarray:
            return _INVERSE_LINKS[self.family](self.compute_predictor(x, z) + offset)

        def differentiate_mean(z: np.ndarray | float, dx: float = 0, dz: float = 0) -> np.ndarray:
            return (compute_mean(x + dx, z + dz) - compute_mean(x - dx, z - dz)) / (2 * (dx + dz))

        mean = compute_mean(x, z)
        if self.family == "gaussian":
            y = mean + rng.normal(size=len(z))  # a fixed effect would absorb country-level noise
        else:
            y = rng.poisson(mean) if self.family == "poisson" else rng.binomial(1, mean)
        return build_panel(sample, y=y, z=z), {
            "slope of the score": differentiate_mean(z, dx=_STEP),
            "slope of the control": differentiate_mean(z, dz=_STEP),
            "slope at a high control": differentiate_mean(1, dx=_STEP),
            "contrast": compute_mean(HIGH_SCORE, z) - compute_mean(LOW_SCORE, z),
            "prediction": compute_mean(HIGH_SCORE, z),
        }


def _compute_additive(x: np.ndarray, z: np.ndarray) -> np.ndarray:
    return SLOPE * x + 0.3 * z - 0.5


def _compute_interactive(x: np.ndarray, z: np.ndarray) -> np.ndarray:
    return _compute_additive(x, z) + 0.25 * x * z


DESIGNS = {
    "logit": EffectDesign("y ~ x + z", "logit", _compute_additive),
    "logit, fixed effects": EffectDesign("y ~ x + z | cow", "logit", _compute_additive),
    "logit, interaction": EffectDesign("y ~ x * z", "logit", _compute_interactive),
    "logit, square": EffectDesign(
        "y ~ x + I(x^2) + z", "logit", lambda x, z: _compute_additive(x, z) + 0.15 * x**2
    ),
    "poisson": EffectDesign("y ~ x + z", "poisson", _compute_additive),
    "poisson, fixed effects": EffectDesign("y ~ x + z | cow + year", "poisson", _compute_additive),
    "linear, interaction": EffectDesign(
        "y ~ x * z | cow", "gaussian", lambda x, z: _compute_interactive(x, z) + 1
    ),
}


def _estimate_effects(fit: probdem.Fit) -> pd.DataFrame:
    """Return one row per effect, in the order of `simulate_panel`."""
    tables = [
        fit.average_slopes(["x", "z"]),
        fit.average_slopes("x", at={"z": 1}),
        fit.contrast("x", [LOW_SCORE, HIGH_SCORE]),
        fit.average_predictions({"x": HIGH_SCORE}),
    ]
    return pd.concat(tables)


def run_replications(measure: str, design_name: str, replications: int) -> pd.DataFrame:
    """Return one row of `summarize_records` per effect of the calibrated fit."""
    design, rng, records = DESIGNS[design_name], create_rng(measure, "effects", design_name), []
    with warnings.catch_warnings(action="ignore", category=probdem.AnalysisWarning):
        for _ in range(replications):
            sample = get_simulator(measure).draw_sample(rng)
            panel, true_effects = design.simulate_panel(sample, rng)
            try:
                fit = probdem.regress(design.formula, panel, family=design.family)
            except EstimationError:
                records += [{"effect": effect, **REFUSED_RECORD} for effect in true_effects]
                continue
            rows = _estimate_effects(fit).to_dict("records")
            for (effect, values), row in zip(true_effects.items(), rows, strict=True):
                true_value = values[fit.rows].mean()
                records.append({"effect": effect, **evaluate_estimate(row, true_value)})
    return summarize_records(records, "effect")

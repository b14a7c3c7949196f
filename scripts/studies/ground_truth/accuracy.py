"""The error of the correction when a real variable is the true score.

Usage: scripts/run python -m scripts.studies.ground_truth.accuracy [tuning] [holdout]

Other real variables are the score's inputs and the controls. The posterior is the linear regression
of each country's true series on its inputs' series. The outcome is the true score, so the true
slope is 1. The models are written to docs/evidence/ground-truth-SET.csv.
"""

import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

import probdem
from scripts.studies.ground_truth.variables import load_variables
from scripts.studies.regression.evidence import DOCS_DIRECTORY

HALF_DRAW_COUNT = 100
OUTCOME_NOISE_SD = 0.01
MIN_HARD_ERROR = 0.1  # of the fit on the posterior means


@dataclass(frozen=True)
class VariableSet:
    inputs_by_truth: dict[str, list[str]]
    variables: list[str]
    years: range


_VARIABLES = [
    *("log_gdp", "log_population", "energy", "urban", "capacity", "rights"),
    *("polity", "fh", "vdem", "dd", "v2x_corr", "v2x_clphy", "v2x_jucon"),
]
SETS = {
    "tuning": VariableSet(
        {
            "log_gdp": ["energy", "urban"],
            "vdem": ["polity"],
            "polity": ["dd", "v2x_jucon"],
            "fh": ["dd", "v2x_clphy"],
            "capacity": ["log_gdp", "v2x_corr"],
            "rights": ["v2x_clphy"],
        },
        _VARIABLES,
        range(1975, 2011, 5),
    ),
    # No constant may be chosen on this set.
    "holdout": VariableSet(
        {
            "v2x_freexp": ["fh"],
            "v2x_rule": ["v2x_corr", "polity"],
            "v2xlg_legcon": ["polity", "dd"],
            "urban": ["log_gdp"],
            "energy": ["log_gdp", "capacity"],
            "v2x_jucon": ["fh", "rights"],
            "v2x_corr": ["capacity"],
            "v2x_clphy": ["rights", "fh"],
        },
        [*_VARIABLES, "v2xlg_legcon", "v2x_freexp", "v2x_rule"],
        range(1984, 2012, 3),
    ),
}


def build_balanced_table(table: pd.DataFrame, variable_set: VariableSet) -> pd.DataFrame:
    """Return the complete countries, standardized and centered by period, in consecutive years."""
    table = table[table["year"].isin(variable_set.years)].dropna(subset=variable_set.variables)
    table = table.groupby("cow").filter(lambda rows: len(rows) == len(variable_set.years))
    table = table.sort_values(["cow", "year"], ignore_index=True)
    values = table[variable_set.variables]
    values = (values - values.groupby(table["year"]).transform("mean")) / values.std()
    return values.assign(unit=table["cow"].astype(str), year=2001 + table.groupby("cow").cumcount())


def build_measure(
    table: pd.DataFrame, truth: str, inputs: list[str], rng: np.random.Generator
) -> probdem.Draws:
    """Return antithetic normal draws with the regression's means and residual covariance."""
    unit_count = table["unit"].nunique()
    series = table[truth].to_numpy().reshape(unit_count, -1)
    predictors = table[inputs].to_numpy().reshape(unit_count, -1)
    means = predictors @ np.linalg.lstsq(predictors, series)[0]
    covariance = np.cov(series - means, rowvar=False, bias=True)
    errors = rng.multivariate_normal(0 * means[0], covariance, (HALF_DRAW_COUNT, unit_count))
    values = np.concatenate([means + errors, means - errors]).reshape(-1, len(table)).T
    keys = table[["unit", "year"]]
    return probdem.Draws("score", keys, values, error="row", system="unit", inputs=table[inputs])


def iter_models(table: pd.DataFrame, variable_set: VariableSet) -> Iterator[dict[str, object]]:
    """Yield each model's slopes. The calibrated one is missing if it was refused."""
    table, rng = build_balanced_table(table, variable_set), np.random.default_rng(0)
    for truth, inputs in variable_set.inputs_by_truth.items():
        data = table.assign(y=table[truth] + rng.normal(0, OUTCOME_NOISE_SD, len(table)))
        measure = build_measure(table, truth, inputs, rng)
        panel = probdem.attach(data, measure, country="unit", system="unit")
        for control in sorted(set(variable_set.variables) - {truth, *inputs}):
            for effects in ("year", "unit + year"):
                formula = f"y ~ score + {control} | {effects}"
                mean = probdem.regress(formula, panel, method="mean").params["score"]
                model = {"truth": truth, "control": control, "effects": effects, "mean": mean}
                try:
                    row = probdem.regress(formula, panel).tidy().iloc[0]
                except probdem.ProbdemError:
                    yield model
                    continue
                yield model | {"calibrated": row["estimate"], **row[["conf_low", "conf_high"]]}


def summarize_models(models: pd.DataFrame) -> pd.Series:
    mean_error, error = (models["mean"] - 1).abs(), (models["calibrated"] - 1).abs()
    is_covered = (models["conf_low"] < 1) & (models["conf_high"] > 1)
    return pd.Series(
        {
            "models": len(models),
            "refused": error.isna().sum(),
            "error_of_mean": mean_error.mean(),
            "error": error.mean(),
            "largest_excess": (error - mean_error).max(),
            "coverage": is_covered.mean(),
            "hard_coverage": is_covered[mean_error > MIN_HARD_ERROR].mean(),
            "median_width": (models["conf_high"] - models["conf_low"]).median(),
        }
    )


def main() -> None:
    warnings.simplefilter("ignore", probdem.AnalysisWarning)
    table = load_variables()
    for name in sys.argv[1:] or SETS:
        models = pd.DataFrame(iter_models(table, SETS[name]))
        path = DOCS_DIRECTORY / "evidence" / f"ground-truth-{name}.csv"
        models.to_csv(path, index=False, float_format="%.3f")
        print(name, summarize_models(models).round(3).to_dict())


if __name__ == "__main__":
    main()

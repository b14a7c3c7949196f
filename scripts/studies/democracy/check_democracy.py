"""Writes docs/democracy-CHECK.csv for each check of `democracy` that is not part of a build.

Run it as `scripts/run python -m scripts.studies.democracy.check_democracy`. The published fit and
each check with refits take about ten minutes on one core.
"""

import argparse
from functools import cache
from pathlib import Path

import pandas as pd

from probdem.estimation import democracy
from probdem.estimation.sources import Sources
from scripts.studies.democracy import choice, coverage, sensitivity

CHECK_NAMES = ("cases", "choice", "coverage", "sensitivity")
DOCS_DIRECTORY = Path(__file__).parents[3] / "docs"


def score_known_cases(fit, inputs):
    """Return the model-labelled cases of known_cases.csv with their scores."""
    cases = pd.read_csv(Path(__file__).with_name("known_cases.csv"), encoding="utf-8")
    summary = democracy.score(fit, inputs).summary()
    table = cases.merge(summary[["cow", "year", "mean", "q05", "q95"]], how="left")
    return table.assign(right=(table["mean"] > 0.5) == table["would_step_down"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", choices=CHECK_NAMES, help="default: all")
    arguments = parser.parse_args()
    inputs = democracy.build_inputs(Sources())

    @cache
    def fit_published():
        return democracy.sample_posterior(democracy.build_model(choice.PUBLISHED_SPEC, inputs))

    checks = {
        "cases": lambda: score_known_cases(fit_published(), inputs),
        "choice": lambda: choice.compare_candidates(inputs),
        "coverage": lambda: coverage.simulate_coverage(fit_published(), inputs),
        "sensitivity": lambda: sensitivity.measure_sensitivity(fit_published(), inputs),
    }
    for name in arguments.checks or CHECK_NAMES:
        table = checks[name]().round(3)
        table.to_csv(DOCS_DIRECTORY / f"democracy-{name}.csv", index=False)
        print(table.to_string(index=False))


if __name__ == "__main__":
    main()

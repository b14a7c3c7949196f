"""Bias, coverage and width of regressions on a measure that is known by a mean and an sd, as CSV.

Usage: scripts/run python -m scripts.studies.regression.simulate_summaries [--design NAME]
           [--measurement NAME] [--stated both|kind|nothing] [--replications 300]

Bias and width are in percent of the true slope. `mean` and `composition` use the true persistence.
"""

import argparse
import itertools
import warnings

import numpy as np
import pandas as pd

import probdem
from probdem.errors import EstimationError
from scripts.studies.regression.common import create_rng
from scripts.studies.regression.summary_designs import DESIGNS, MEASUREMENTS, SummarySimulator

STATED_OPTIONS = {"both": ("kind", "persistence"), "kind": ("kind",), "nothing": ()}
UNCORRECTED_REPLICATIONS = 10  # few, since those methods are only baselines


def run_replications(design: str, measurement: str, stated: str, replications: int) -> pd.DataFrame:
    rng, records = create_rng(design, measurement), []
    simulator = SummarySimulator(MEASUREMENTS[measurement], STATED_OPTIONS[stated], rng)
    for index in range(replications):
        case, methods = DESIGNS[design](simulator), ["calibrated"]
        if stated == "both" and index < UNCORRECTED_REPLICATIONS:
            methods += ["mean", "composition"]
        for method in methods:
            try:
                fit = probdem.regress(case.formula, case.panel, method=method, **case.options)
            except EstimationError:
                records.append((method, np.nan, np.nan, np.nan))
                continue
            low, high = fit.conf_int().loc[case.term] / case.true_value
            error = fit.params[case.term] / case.true_value - 1
            records.append((method, error, low <= 1 <= high, high - low))
    table = pd.DataFrame(records, columns=["method", "bias", "coverage", "width"])
    groups = (100 * table.set_index("method").astype(float)).groupby("method", sort=False)
    summary = groups.mean().assign(bias_error=groups["bias"].sem(), fits=groups["bias"].count())
    return summary.assign(stopped=groups.size() - summary["fits"]).round(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--design", action="append", choices=DESIGNS)
    parser.add_argument("--measurement", action="append", choices=MEASUREMENTS)
    parser.add_argument("--stated", action="append", choices=STATED_OPTIONS)
    parser.add_argument("--replications", type=int, default=300)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", probdem.AnalysisWarning)
    print("design,measurement,stated,method,bias,coverage,width,bias_error,fits,stopped")
    for labels in itertools.product(
        arguments.design or DESIGNS,
        arguments.measurement or MEASUREMENTS,
        arguments.stated or STATED_OPTIONS,
    ):
        table = pd.concat({labels: run_replications(*labels, arguments.replications)})
        print(table.to_csv(header=False), end="", flush=True)


if __name__ == "__main__":
    main()

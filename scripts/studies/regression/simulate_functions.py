"""Bias and coverage of `probdem.fit`, for logit, Cox and mixed models, as a CSV table.

Usage: scripts/run python -m scripts.studies.regression.simulate_functions [MEASURE...]
           [--design NAME] [--replications 300]
"""

import argparse
import itertools

import pandas as pd

from scripts.studies.regression.function_designs import (
    DESIGNS,
    run_replications,
    simulate_rejection_rates,
)

MEASURES = ("gaussian_row", "democracy", "power_sharing", "eca")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=", ".join(MEASURES))
    parser.add_argument("--design", action="append", choices=list(DESIGNS))
    parser.add_argument("--replications", type=int, default=300)
    parser.add_argument(
        "--few-clusters",
        action="store_true",
        help="report the type I error of terms that vary in one or two countries",
    )
    arguments = parser.parse_args()
    if arguments.few_clusters:
        print(simulate_rejection_rates(arguments.replications).round(1))
        return
    combinations = itertools.product(arguments.measures or MEASURES, arguments.design or DESIGNS)
    for index, (measure, design) in enumerate(combinations):
        row = pd.DataFrame([run_replications(measure, design, arguments.replications)])
        print(row.round(1).to_csv(index=False, header=index == 0), end="", flush=True)


if __name__ == "__main__":
    main()

"""Bias and coverage of average slopes, contrasts and predictions, in docs/evidence/effects.csv.

Usage: scripts/run python -m scripts.studies.regression.simulate_effects [MEASURE...]
           [--design NAME]

New results replace the corresponding rows of the file.
"""

import argparse
from pathlib import Path

from scripts.studies.regression.effect_designs import DESIGNS, run_replications
from scripts.studies.regression.evidence import EFFECTS_TABLE, update_table
from scripts.studies.regression.measures import SYNTHETIC_MEASURES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measures", nargs="*", metavar="MEASURE", default=SYNTHETIC_MEASURES)
    parser.add_argument("--design", action="append", choices=list(DESIGNS))
    parser.add_argument("--replications", type=int, default=300)
    parser.add_argument("--output", type=Path, default=EFFECTS_TABLE)
    arguments = parser.parse_args()
    for measure in arguments.measures:
        for design in arguments.design or DESIGNS:
            table = run_replications(measure, design, arguments.replications)
            labels = {"group": "effects", "measure": measure, "design": f"{design}: " + table.index}
            rows = table.assign(**labels, method="calibrated")[[*labels, "method", *table.columns]]
            update_table(rows, arguments.output)
            print(f"{measure}, {design}\n{table.round(1).to_string()}\n", flush=True)


if __name__ == "__main__":
    main()

"""Bias and coverage of each regression method, written to docs/evidence/regression.csv.

Usage: scripts/run python -m scripts.studies.regression.simulate_regression [MEASURE...]
           [--group NAME] [--design NAME]

New results replace the corresponding rows of the file. The group "real controls" requires the
source files.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scripts.studies.regression.common import Design
from scripts.studies.regression.evidence import REGRESSION_TABLE, update_table
from scripts.studies.regression.measures import SYNTHETIC_MEASURES, get_simulator
from scripts.studies.regression.runner import get_design_groups, run_replications

PUBLISHED_MEASURES = ("democracy", "power_sharing", "cohesion", "eca")
# By group or design. Those that are not listed run on every measure.
APPLICABLE_MEASURES = {
    "seen": PUBLISHED_MEASURES,
    "panels": ("gaussian_row", "democracy", "eca"),
    "operators": ("gaussian_row", "democracy"),
    "few clusters": ("democracy",),
    "real controls": ("democracy",),
    "logit, product of scores": SYNTHETIC_MEASURES,
    "weights, two-way clusters": SYNTHETIC_MEASURES,
    "wrong prior": ("gaussian_row",),
    "error related to the outcome": ("gaussian_row",),
    "rival measure": ("gaussian_shared", "democracy"),
    "rival measure, declared": ("gaussian_shared", "democracy"),
}
UNCORRECTED_REPLICATIONS = {"mean": 60, "composition": 15}  # few, since they are only baselines


def iter_designs(measure: str) -> Iterator[tuple[str, str, Design]]:
    """Yield the group, name and design of everything that applies to `measure`."""
    for group, designs in get_design_groups(measure).items():
        for name, design in designs.items():
            if all(measure in APPLICABLE_MEASURES.get(key, [measure]) for key in (group, name)):
                yield group, name, design


def count_replications(design: Design, share: float) -> dict[str, int]:
    baselines = {"mean": design.replications} if design.is_paired else UNCORRECTED_REPLICATIONS
    counts = {"calibrated": design.replications, **baselines}
    return {method: max(2, round(count * share)) for method, count in counts.items()}


def format_result(row: Any) -> str:
    text = f"{row.method} {row.bias:+.1f}±{row.bias_error:.1f} {row.coverage:.1f}"
    return f"{text} ({row.stopped} refused)" if row.stopped else text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    all_measures = SYNTHETIC_MEASURES + PUBLISHED_MEASURES
    parser.add_argument("measures", nargs="*", metavar="MEASURE", default=all_measures)
    parser.add_argument("--group", action="append")
    parser.add_argument("--design", action="append", help="a prefix of the design's name")
    parser.add_argument("--share", type=float, default=1, help="of the default replications")
    parser.add_argument("--output", type=Path, default=REGRESSION_TABLE)
    arguments = parser.parse_args()
    prefixes = tuple(arguments.design or [""])
    for measure in arguments.measures:
        measure_label = f"{measure} {getattr(get_simulator(measure), 'version', '')}".strip()
        for group, name, design in iter_designs(measure):
            if group not in (arguments.group or [group]) or not name.startswith(prefixes):
                continue
            table = run_replications(measure, name, count_replications(design, arguments.share))
            labels = {"group": group, "measure": measure_label, "design": name}
            rows = table.reset_index().assign(**labels)[[*labels, "method", *table.columns]]
            update_table(rows, arguments.output)
            results = "; ".join(map(format_result, rows.itertuples()))
            print(f"{measure}, {name}: {results}", flush=True)


if __name__ == "__main__":
    main()

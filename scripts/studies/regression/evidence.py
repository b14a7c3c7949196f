"""The tables of results in docs/evidence/."""

from pathlib import Path

import pandas as pd

DOCS_DIRECTORY = Path(__file__).parents[3] / "docs"
REGRESSION_TABLE = DOCS_DIRECTORY / "evidence" / "regression.csv"
EFFECTS_TABLE = DOCS_DIRECTORY / "evidence" / "effects.csv"


def update_table(rows: pd.DataFrame, path: Path) -> None:
    """Add `rows` to the CSV file, replacing any with the same measure, design and method."""
    table = pd.concat([pd.read_csv(path), rows]) if path.exists() else rows
    table = table.drop_duplicates(["measure", "design", "method"], keep="last")
    table = table.sort_values(["group", "measure"], kind="stable")
    table.to_csv(path, index=False, float_format="%.1f")

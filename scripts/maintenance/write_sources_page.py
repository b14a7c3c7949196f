"""Writes docs/sources.csv from the registry of sources.

Usage: scripts/run python -m scripts.maintenance.write_sources_page
"""

from pathlib import Path

import pandas as pd

from probdem import countries
from probdem.estimation.sources import load_registry

PAGE = Path(__file__).parents[2] / "docs" / "sources.csv"


def render_page():
    rows = [
        vars(source) | {"copy": source.copy or "The producer's own"}
        for source in load_registry().values()
    ]
    table = pd.DataFrame([*rows, *countries.load_sources()])
    columns = ["name", "title", "citation", "terms", "copy"]
    return table[columns].rename(columns={"copy": "pinned_file"}).to_csv(index=False)


if __name__ == "__main__":
    PAGE.write_text(render_page(), encoding="utf-8")

"""The statistics and the output format that the studies share."""

import pandas as pd


def compute_correlations(pair: pd.DataFrame, groups: pd.Series) -> tuple[float, float]:
    """Return the Pearson correlation of two columns, before and after demeaning by `groups`."""
    demeaned = pair - pair.groupby(groups).transform("mean")
    return pair.corr().to_numpy()[0, 1], demeaned.corr().to_numpy()[0, 1]


def print_table(title: str, table: pd.DataFrame, decimals: int = 2) -> None:
    """Print `table` as Markdown, under the heading `title`."""
    cells = table.map(lambda cell: f"{cell:.{decimals}f}" if isinstance(cell, float) else str(cell))
    lines = [list(table), ["---"] * table.shape[1], *cells.to_numpy().tolist()]
    print(f"\n## {title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)

"""Reading users' tables beside pandas' own readers, exporting, and building the explorer."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from probdem.tables import read_table
from scripts.benchmarks.timing import time_command, time_function


def simulate_dyads(row_count: int) -> pd.DataFrame:
    """Random values in the shape of a dyad-year file."""
    rng = np.random.default_rng(1)
    keys = {name: rng.integers(2, 990, row_count) for name in ("ccode1", "ccode2")}
    controls = {
        f"x{n}": np.where(rng.random(row_count) < 0.1, np.nan, rng.normal(size=row_count).round(6))
        for n in range(6)
    }
    names = rng.choice(["Chad", "Côte d'Ivoire", "Peru"], row_count)
    return pd.DataFrame(
        {**keys, "year": rng.integers(1950, 2020, row_count), "name": names, **controls}
    )


def time_readers(directory: Path) -> Iterator[tuple[str, str, str]]:
    small, large = simulate_dyads(10_000), simulate_dyads(1_500_000)
    cases = [
        ("small.csv", small, pd.DataFrame.to_csv, pd.read_csv),
        ("small.xlsx", small, pd.DataFrame.to_excel, pd.read_excel),
        ("large.csv", large, lambda t, path: pyarrow.csv.write_csv(pa.table(t), path), pd.read_csv),
        ("large.dta", large, partial(pd.DataFrame.to_stata, version=118), pd.read_stata),
        ("large.parquet", large, pd.DataFrame.to_parquet, pd.read_parquet),
    ]
    for name, table, write, read_with_pandas in cases:
        write(table, path := directory / name)
        duration = time_function(partial(read_table, path))
        peer_duration = time_function(partial(read_with_pandas, path))
        yield (
            f"read_table, {len(table):,} rows of {path.suffix}",
            f"{duration:.3f} s; {duration / peer_duration:.2f} times the time of pandas' reader",
            "",
        )


def run_benchmarks() -> Iterator[tuple[str, str, str]]:
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        yield from time_readers(directory)
        for extension in ("csv", "csv.gz", "parquet", "rds", "dta"):
            path = directory / f"democracy.{extension}"
            duration = time_command("probdem", "export", "democracy", "-o", path, repeat_count=1)
            size = path.stat().st_size / 1e6
            yield f"probdem export democracy, .{extension}", f"{duration:.1f} s; {size:.0f} MB", ""
        yield "probdem site", f"{time_command('probdem', 'site', '-o', directory / 's'):.1f} s", ""

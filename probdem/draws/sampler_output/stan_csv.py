"""Reads CmdStan's CSV files, without their warm-up draws."""

import glob
import math
import os
import re
from collections.abc import Callable, Sequence
from itertools import takewhile
from pathlib import Path

import pandas as pd

from probdem.errors import InputError

_SETTING_PATTERN = re.compile(r"#\s*(\w+)\s*=\s*(\S*)")


def read_stan_csv(
    patterns: Sequence[str | os.PathLike[str]], is_selected: Callable[[str], bool]
) -> pd.DataFrame:
    """Return a row per draw: the selected columns, any divergent__, and a chain__ per file.

    Each of `patterns` is a file, a directory of CSV files, or a glob pattern. Columns that are not
    selected are not read, but `attrs["columns"]` lists all names.
    """
    paths = list(dict.fromkeys(path for pattern in patterns for path in _expand_pattern(pattern)))
    chains = [_read_chain(path, is_selected) for path in paths]
    for path, chain in zip(paths, chains, strict=True):
        if chain.attrs != chains[0].attrs or len(chain) != len(chains[0]):
            raise InputError(
                f"{path} and {paths[0]} differ in their columns or their numbers of draws "
                f"({len(chain)} and {len(chains[0])}). Pass the complete chains of one fit.",
                code="invalid_draws",
            )
    table = pd.concat(chains, keys=range(len(chains)), names=["chain__", None])
    return table.copy().reset_index("chain__")  # the copy consolidates a block per column


def _expand_pattern(pattern: str | os.PathLike[str]) -> list[Path]:
    path = Path(pattern).expanduser()
    if path.is_file():
        return [path.resolve()]
    matches = path.glob("*.csv") if path.is_dir() else map(Path, glob.glob(str(path)))  # noqa: PTH207
    if not (paths := sorted(match.resolve() for match in matches)):
        raise InputError(f"No CSV file matches {path}.", code="file_not_found")
    return paths


def _read_chain(path: Path, is_selected: Callable[[str], bool]) -> pd.DataFrame:
    try:
        with path.open(encoding="utf-8-sig") as file:
            comments = list(takewhile(lambda line: line.startswith("#"), file))
        columns = list(pd.read_csv(path, comment="#", nrows=0).columns)
        used = {*filter(is_selected, columns), "divergent__"}
        table = pd.read_csv(
            path, comment="#", usecols=used.__contains__, dtype=float, skipinitialspace=True
        )
    except ValueError as error:
        raise InputError(
            f"{path} is not a CSV file of CmdStan's draws: {error}", code="unreadable_file"
        ) from error
    settings = {m[1]: m[2] for line in comments if (m := _SETTING_PATTERN.match(line))}
    table.attrs["columns"] = columns
    return table.iloc[_count_leading_rows(path, settings) :]


def _count_leading_rows(path: Path, settings: dict[str, str]) -> int:
    """Return the number of rows that precede the posterior draws."""
    method = settings.get("method")
    if method == "optimize":
        raise InputError(
            f"{path} holds a posterior mode, and no draws. Pass the output of a sampler.",
            code="invalid_draws",
        )
    if method == "variational":
        return 1  # the approximation's mean
    if settings.get("save_warmup") in ("1", "true") and settings.get("algorithm") != "fixed_param":
        warmup_count = settings.get("num_warmup") or settings.get("warmup") or 0  # RStan's name
        return math.ceil(int(warmup_count) / int(settings.get("thin", 1)))
    return 0

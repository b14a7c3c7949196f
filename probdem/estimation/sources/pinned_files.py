"""Retrieval, checksum verification and parsing of the files that the registry pins."""

import os
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from probdem import downloads, file_output, locations
from probdem.errors import SourceError
from probdem.estimation.sources.registry import Source


def fetch_pinned_file(source: Source) -> Path:
    """Return the verified file: under PROBDEM_SOURCES if that is set, else a cached download."""
    remedy = f"To use a different file, pass --source {source.name}=FILE."
    directory = os.environ.get("PROBDEM_SOURCES")
    if not directory:
        cache_path = locations.ensure_cache_directory("sources") / source.path
        try:
            return downloads.download_file(source.url, cache_path, source.sha256)
        except downloads.DownloadError as error:
            raise SourceError(f"{error} {remedy}", code=error.code) from error
    path = Path(directory) / source.path
    if not path.is_file():
        raise SourceError(
            f"PROBDEM_SOURCES is {directory}, which does not contain {source.path}. {remedy}",
            code="file_not_found",
        )
    if file_output.compute_sha256(path) != source.sha256:
        raise SourceError(
            f"{path} does not have the pinned SHA-256 checksum. {remedy}", code="checksum_mismatch"
        )
    return path


def _read_stata(path: Path) -> pd.DataFrame:
    # pandas warns about names that are not valid UTF-8, and decodes them as Latin-1.
    with warnings.catch_warnings(action="ignore", category=UnicodeWarning):
        return pd.read_stata(path)


def _read_r_data(path: Path) -> pd.DataFrame:
    import rdata

    # rdata warns about each R class that it reads as its base type, such as tibble and Date.
    with warnings.catch_warnings(action="ignore"):
        (table,) = rdata.read_rda(path, default_encoding="utf-8").values()
    return table.rename(columns=str).reset_index(drop=True)


# By lower-case suffix. The checksum fixes a pinned file's content, so nothing is inferred from it.
READERS: dict[str, Callable[..., Any]] = {
    ".csv": partial(pd.read_csv, low_memory=False),
    ".gz": partial(pd.read_csv, low_memory=False),
    ".dta": _read_stata,
    ".xlsx": partial(pd.read_excel, engine="calamine"),
    ".rda": _read_r_data,
    ".rdata": _read_r_data,
}


def read_pinned_file(path: Path, source: Source) -> pd.DataFrame:
    return READERS[path.suffix.lower()](path, **source.read)

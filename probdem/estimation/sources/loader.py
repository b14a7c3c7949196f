"""Loads sources as tables, and tracks which ones were read for the provenance record."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from probdem import file_output, tables
from probdem.errors import SourceError
from probdem.estimation.sources.pinned_files import fetch_pinned_file, read_pinned_file
from probdem.estimation.sources.registry import get_source


class Sources:
    """The pinned sources. `user_files` maps source names to files that replace the pinned ones."""

    def __init__(self, user_files: Mapping[str, str | Path] | None = None) -> None:
        self.user_files = {name: Path(path) for name, path in (user_files or {}).items()}
        for name, path in self.user_files.items():
            source = get_source(name)
            if not path.is_file():
                raise SourceError(
                    f"{path}, passed for the source {source.name}, is not a file.",
                    code="file_not_found",
                )
        self._tables: dict[str, pd.DataFrame] = {}

    def fetch_path(self, name: str) -> Path:
        """Return the path of the source's file, downloading it if necessary."""
        return self.user_files.get(name) or fetch_pinned_file(get_source(name))

    def read_table(self, name: str) -> pd.DataFrame:
        """Return a copy of the source's table, which has at least the registry's `columns`."""
        if name not in self._tables:
            source, path = get_source(name), self.fetch_path(name)
            if name in self.user_files:
                table = tables.read_table(path, used=source.columns, text=source.text)
            else:
                table = read_pinned_file(path, source)
            if missing_columns := [column for column in source.columns if column not in table]:
                raise SourceError(
                    f"{path} lacks these columns of {source.title}: {missing_columns}.",
                    code="unknown_column",
                )
            self._tables[name] = table
        return self._tables[name].copy()

    def describe_provenance(self) -> list[dict[str, Any]]:
        """Return the citation, origin and checksum of each source read so far."""
        records = []
        for name in sorted(self._tables):
            source = get_source(name)
            if path := self.user_files.get(name):
                origin = {"own_file": path.name, "sha256": file_output.compute_sha256(path)}
            else:
                origin = {"url": source.url, "sha256": source.sha256}
            records.append(
                {"name": name, "title": source.title, "citation": source.citation, **origin}
            )
        return records


def require_unique(table: pd.DataFrame, keys: list[str], source_name: str) -> pd.DataFrame:
    """Return `table`, or raise SourceError if two rows are equal in the columns `keys`."""
    if (is_duplicate := table.duplicated(keys)).any():
        example = ", ".join(f"{key} {table.loc[is_duplicate, key].iloc[0]}" for key in keys)
        raise SourceError(
            f"The source {source_name} has the duplicate key ({example}).", code="duplicate_key"
        )
    return table

"""The input (`ReadRequest`) and the output (`RawTable`) of every format's reader."""

import gzip
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from probdem.errors import InputError
from probdem.tables.names import match_columns

MAX_BYTES = 4 * 10**9
REPLACEMENT_CHARACTER = "\ufffd"  # what the decoder substitutes for an undecodable byte
_BYTES_PER_CELL = 8
_PEAK_BYTES_PER_CELL = 28
_MAX_GZIP_RATIO = 1032  # the theoretical maximum of DEFLATE


@dataclass(frozen=True)
class ReadRequest:
    """The arguments of `read_table` that readers need."""

    path: Path
    used: Sequence[str]
    text: Sequence[str]
    decimal: str | None
    encoding: str | None
    sheet: str | None
    header: int | None

    def check_size(self, uncompressed_bytes: int) -> None:
        if uncompressed_bytes > MAX_BYTES:
            raise InputError(
                f"{self.path.name} exceeds the limit of {MAX_BYTES / 1e9:g} GB, uncompressed. "
                "Save only the columns that you need.",
                code="limit_exceeded",
            )

    def check_cell_count(self, row_count: int, column_count: int, text_bytes: int = 0) -> None:
        max_cells = MAX_BYTES // _BYTES_PER_CELL
        if row_count * column_count > max_cells:
            raise InputError(
                f"{self.path.name} has {row_count:,} rows of {column_count:,} columns, and the "
                f"limit is {max_cells:,} cells. Save only the rows and columns that you need.",
                code="limit_exceeded",
            )
        # Arrow aborts the process if memory runs out. This untouched allocation raises MemoryError.
        np.empty(_PEAK_BYTES_PER_CELL * row_count * column_count + 2 * text_bytes, np.uint8)

    def check_gzip_size(self) -> None:
        """Measure the uncompressed size without storing it, if it could exceed MAX_BYTES."""
        if self.path.stat().st_size * _MAX_GZIP_RATIO > MAX_BYTES:
            with gzip.open(self.path) as file:
                self.check_size(file.seek(MAX_BYTES + 1))

    def select_table(self, table_names: Sequence[str], kind: str) -> str:
        """Return the name of the sheet or data frame to read: `self.sheet`, or the only one."""
        available = ", ".join(map(repr, table_names))
        if self.sheet is None:
            if len(table_names) > 1:
                raise InputError(
                    f"{self.path.name} has more than one {kind} of data: {available}. "
                    "Select one with --sheet NAME.",
                    code="ambiguous_sheet",
                )
            return table_names[0]
        if matches := match_columns([self.sheet], table_names):
            return matches[self.sheet]
        raise InputError(
            f"{self.path.name} has no {kind} {self.sheet!r}; it has {available}.",
            code="unknown_sheet",
        )


@dataclass(frozen=True)
class RawColumn:
    name: str
    cells: pa.ChunkedArray | pd.Series  # Arrow strings if the type has yet to be inferred
    decimal: str | None = None  # the decimal mark, if the reader has determined it
    labels: dict[float, str] | None = None  # the value labels of Stata, SPSS or haven


@dataclass(frozen=True)
class RawTable:
    columns: list[RawColumn]
    row_numbers: np.ndarray  # one-based, as an editor displays them
    row_unit: Literal["row", "line"] = "row"
    defaults_to_decimal_point: bool = True  # whether 1.234 is a fraction, absent other evidence
    has_explicit_nulls: bool = False  # whether the format distinguishes missing from the text "NA"


def build_empty_file_error(request: ReadRequest) -> InputError:
    return InputError(f"{request.path.name} is empty.", code="no_rows")


def build_no_rows_error(request: ReadRequest) -> InputError:
    return InputError(f"{request.path.name} has column names but no rows of data.", code="no_rows")


def build_encoding_error(request: ReadRequest, location: str, text: str) -> InputError:
    index = text.index(REPLACEMENT_CHARACTER)
    excerpt = text[max(index - 20, 0) : index + 20]
    return InputError(
        f"{request.path.name}, {location}: the text near {excerpt!r} is not valid "
        f"{request.encoding or 'utf-8'}. Save the file as CSV UTF-8, or specify its encoding: "
        "--encoding cp1252 for Western European Windows, --encoding utf-16 for Excel's Unicode "
        "Text.",
        code="invalid_encoding",
    )

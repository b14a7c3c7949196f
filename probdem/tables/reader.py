"""`read_table`: selects a reader by file extension, then normalizes names and infers types."""

import os
import shlex
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from probdem.errors import InputError, ProbdemError
from probdem.messages import format_list
from probdem.tables import cells
from probdem.tables.delimited import read_delimited
from probdem.tables.labels import set_value_labels
from probdem.tables.names import match_column_pattern, match_columns
from probdem.tables.raw_table import (
    REPLACEMENT_CHARACTER,
    RawColumn,
    RawTable,
    ReadRequest,
    build_empty_file_error,
    build_encoding_error,
    build_no_rows_error,
)
from probdem.tables.typed_formats import read_parquet, read_rdata, read_spss, read_stata
from probdem.tables.workbook import read_workbook

_FORMATS: dict[str, tuple[Callable[[ReadRequest], RawTable], tuple[str, ...]]] = {
    "delimited text": (read_delimited, (".csv", ".tsv", ".tab", ".txt", ".csv.gz", ".tsv.gz")),
    "a workbook": (read_workbook, (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")),
    "Stata data": (read_stata, (".dta",)),
    "SPSS data": (read_spss, (".sav", ".zsav")),
    "R data": (read_rdata, (".rds", ".rda", ".rdata")),
    "Parquet": (read_parquet, (".parquet",)),
}
_MAX_UNCONSOLIDATED_COLUMNS = 50  # pandas warns of fragmentation on each change to a wider frame
_DECIMAL_SAMPLE_ROWS = 10_000


def read_table(
    path: str | os.PathLike[str],
    *,
    used: Iterable[str] | None = None,
    text: Iterable[str] | None = None,
    missing: Iterable[str] | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    header: int | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, Stata, SPSS, R or Parquet file, selected by its extension.

    `used` lists the required columns; by default, all. A column that matches one of these names,
    ignoring case and with a space equal to an underscore, is renamed to it. Any other name is
    a glob pattern, which may match no column. An ambiguous cell raises `InputError` in a required
    column, and leaves any other column as text.

    The other options resolve ambiguities: `text` lists categorical columns, `missing` lists
    additional markers of a missing value, `decimal` is "." or ",", `encoding` defaults to UTF-8,
    `sheet` names a sheet or an R data frame, and `header` is the one-based row of column names.

    Labelled codes keep their numeric values. Their labels are stored in `attrs`, for `attach`.
    """
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal must be '.' or ','; got {decimal!r}.", code="invalid_argument")
    request = ReadRequest(
        Path(path).expanduser(), _to_list(used), _to_list(text), decimal, encoding, sheet, header
    )
    try:
        table = _clean_table(_read_raw_table(request), _to_list(missing))
        return _build_frame(table, request, uses_all_columns=used is None)
    except MemoryError:
        raise InputError(
            f"{request.path.name} does not fit in the available memory. Save only the rows and "
            "columns that you need.",
            code="out_of_memory",
        ) from None


def _to_list(values: Iterable[str] | None) -> list[str]:
    if values is None:
        return []
    return [values] if isinstance(values, str) else list(map(str, values))


def _read_raw_table(request: ReadRequest) -> RawTable:
    path = request.path
    if not path.is_file():
        message = f"{path} is a directory." if path.is_dir() else f"There is no file {path}."
        raise InputError(message, code="file_not_found")
    request.check_size(size := path.stat().st_size)
    if not size:
        raise build_empty_file_error(request)
    for format_name, (read_format, extensions) in _FORMATS.items():
        if path.name.lower().endswith(extensions):
            try:
                return read_format(request)
            except ProbdemError, PermissionError, MemoryError:
                raise
            except Exception as error:  # each library raises its own types for a corrupt file
                raise InputError(
                    f"{path.name} cannot be read as {format_name}; it may be truncated, or its "
                    f"format may not match its extension. ({str(error)[:200]})",
                    code="unreadable_file",
                ) from error
    supported = ", ".join(extension for _, group in _FORMATS.values() for extension in group)
    raise InputError(
        f"The extension of {path.name} is not supported. probdem reads {supported}.",
        code="unsupported_format",
    )


def _clean_table(table: RawTable, missing: Sequence[str]) -> RawTable:
    """Trim names and cells, mask `missing`, and drop empty rows and unnamed, empty columns."""
    missing_codes = pd.to_numeric(pd.Series(missing, dtype=object), errors="coerce").dropna()
    columns, has_content = [], np.zeros(len(table.row_numbers), bool)
    for column_number, column in enumerate(table.columns, 1):
        values = column.cells
        if isinstance(values, pd.Series):
            values = values.mask(values.isin(missing_codes)) if len(missing_codes) else values
            is_present = values.notna().to_numpy()
        else:
            values = cells.normalize_cells(values, missing)
            is_present = values.is_valid().to_numpy()
        name = unicodedata.normalize("NFC", column.name).strip()
        if name or is_present.any():
            columns.append(replace(column, name=name or f"column_{column_number}", cells=values))
            has_content |= is_present
    if not has_content.all():
        columns = [_filter_rows(column, has_content) for column in columns]
    return replace(table, columns=columns, row_numbers=table.row_numbers[has_content])


def _filter_rows(column: RawColumn, mask: np.ndarray) -> RawColumn:
    if isinstance(column.cells, pd.Series):
        return replace(column, cells=column.cells[mask].reset_index(drop=True))
    return replace(column, cells=column.cells.filter(mask))


def _build_frame(table: RawTable, request: ReadRequest, uses_all_columns: bool) -> pd.DataFrame:
    if not len(table.row_numbers):
        raise build_no_rows_error(request)
    names = [column.name for column in table.columns]
    matches = match_columns(request.used, names)
    required_names = set(names if uses_all_columns else matches.values())
    for pattern in set(request.used) - matches.keys():
        required_names.update(match_column_pattern(pattern, names))
    for name, count in Counter(names).items():
        if count > 1 and name in required_names:
            raise InputError(
                f"{request.path.name} has {count} columns named {name!r}; rename them.",
                code="duplicate_column",
            )
    text_names = _resolve_text_columns(names, request)
    get_default_decimal = cache(lambda: _infer_default_decimal(table))

    def convert_column(column: RawColumn) -> pd.Series:
        if isinstance(column.cells, pd.Series):
            values = cells.normalize_numeric_dtype(column.cells)
            return values.astype("category") if column.name in text_names else values
        if column.name in required_names and table.row_unit == "line":
            _check_decodable(column.name, column.cells, table, request)
        if column.name in text_names:
            return cells.parse_text(column.cells, table.has_explicit_nulls, is_declared=True)
        try:
            decimal = column.decimal or request.decimal
            numbers = cells.parse_numbers(column.cells, decimal, get_default_decimal)
            if numbers is not None:
                return cells.normalize_numeric_dtype(numbers)
            return cells.parse_text(column.cells, table.has_explicit_nulls, is_declared=False)
        except cells.AmbiguousValueError as error:
            if column.name not in required_names:
                return column.cells.to_pandas()
            raise _build_cell_error(error, column, table, request) from None

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        columns = dict(zip(names, pool.map(convert_column, table.columns), strict=True))
    frame = pd.DataFrame(columns, copy=len(names) > _MAX_UNCONSOLIDATED_COLUMNS)
    # A column that was requested by its exact name is not renamed to another matching spelling.
    new_names = {column: name for name, column in matches.items() if column not in matches}
    frame = frame.rename(columns=new_names)
    labelled = (column for column in table.columns if column.labels)
    set_value_labels(
        frame, {new_names.get(column.name, column.name): column.labels or {} for column in labelled}
    )
    return frame


def _build_cell_error(
    error: cells.AmbiguousValueError, column: RawColumn, table: RawTable, request: ReadRequest
) -> InputError:
    value = str(column.cells[error.row_index])[: cells.MAX_DISPLAY_LENGTH]
    problem = error.template.format(
        value=shlex.quote(value), name=shlex.quote(column.name), **error.fields
    )
    return InputError(
        f"{request.path.name}, {table.row_unit} {table.row_numbers[error.row_index]}, column "
        f"{column.name!r}: {value!r} {problem}",
        code=error.code,
    )


def _check_decodable(
    name: str, text: pa.ChunkedArray, table: RawTable, request: ReadRequest
) -> None:
    index = pc.index(pc.match_substring(text, REPLACEMENT_CHARACTER), True).as_py()
    if index >= 0:
        location = f"line {table.row_numbers[index]}, column {name!r}"
        raise build_encoding_error(request, location, text[index].as_py())


def _resolve_text_columns(names: Sequence[str], request: ReadRequest) -> set[str]:
    matches = match_columns(request.text, names)
    if unmatched := [name for name in request.text if name not in matches]:
        raise InputError(
            f"{request.path.name} has no column {unmatched[0]!r}. Its columns are "
            f"{format_list(names, 40)}.",
            code="unknown_column",
        )
    return set(matches.values())


def _infer_default_decimal(table: RawTable) -> str | None:
    """Return the decimal mark of the file's unambiguous numbers, if they all have the same one."""
    texts = [column.cells for column in table.columns if not isinstance(column.cells, pd.Series)]
    marks = {cells.infer_decimal_mark(text[:_DECIMAL_SAMPLE_ROWS]) for text in texts}
    marks = (marks | {column.decimal for column in table.columns}) - {None}
    if len(marks) == 1:
        return marks.pop()
    has_comma = any(cells.has_ambiguous_comma(text) for text in texts)
    return "." if table.defaults_to_decimal_point and not marks and not has_comma else None

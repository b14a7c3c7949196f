"""The reader for CSV and TSV files."""

import csv
import gzip
import io
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from probdem.errors import InputError
from probdem.tables import cells
from probdem.tables.header import SAMPLE_ROW_COUNT, find_header_index
from probdem.tables.names import match_columns
from probdem.tables.raw_table import (
    REPLACEMENT_CHARACTER,
    RawColumn,
    RawTable,
    ReadRequest,
    build_encoding_error,
    build_no_rows_error,
)

_SEPARATORS = "\t;|,"  # in tie-breaking order: a comma also occurs in numbers and names
_BLOCK_BYTES = 1 << 24  # also the maximum length of a row
_NO_DECIMAL_MARK = "\x01"  # occurs in no number, so that Arrow converts only integers


def read_delimited(request: ReadRequest) -> RawTable:
    data = _read_as_utf8(request)
    stream = io.TextIOWrapper(pa.BufferReader(data), encoding="utf-8", newline="")
    lines = list(islice(stream, SAMPLE_ROW_COUNT + (request.header or 0)))
    separator, rows, line_offsets = _parse_leading_lines(lines)
    header_index = find_header_index(rows, request)
    names, header_line = rows[header_index], line_offsets[header_index + 1]
    data_rows = rows[header_index + 1 :]
    if not request.used or len(match_columns(request.used, names)) < len(set(request.used)):
        _check_decodable(request, lines[:header_line])  # a requested name may be undecodable
    request.check_cell_count(data.count(b"\n"), len(names), len(data))
    # R's write.csv quotes all text, so there an unquoted NA is missing and "NA" is Namibia.
    is_text_quoted = lines[line_offsets[header_index]].count('"') >= 2 * len(names)
    if is_text_quoted and {len(row) for row in data_rows if row and row[-1]} == {len(names) + 1}:
        names = ["", *names]  # R's write.table writes no header for the row names
    sample = [row for row in data_rows if len(row) == len(names)]
    decimal, text_indices = _infer_sample_types(names, sample, request)
    convert_options = pyarrow.csv.ConvertOptions(
        column_types={str(index): pa.string() for index in text_indices},
        null_values=sorted(cells.MISSING_MARKERS),
        true_values=[],
        false_values=[],
        decimal_point=decimal or _NO_DECIMAL_MARK,
        strings_can_be_null=is_text_quoted,
        quoted_strings_can_be_null=False,
    )
    body = pa.py_buffer(data)[len("".join(lines[:header_line]).encode()) :]
    table, line_numbers = _parse_body(
        request, body, header_line, separator, len(names), convert_options
    )
    nullable_dtypes = {pa.int64(): pd.Int64Dtype()}
    columns = [
        RawColumn(name, column)
        if column.type == pa.string()
        else RawColumn(name, column.to_pandas(types_mapper=nullable_dtypes.get), decimal)
        for name, column in zip(names, table.columns, strict=True)
    ]
    return RawTable(
        columns,
        line_numbers,
        "line",
        defaults_to_decimal_point=separator != ";",
        has_explicit_nulls=is_text_quoted,
    )


def _parse_leading_lines(lines: list[str]) -> tuple[str, list[list[str]], list[int]]:
    """Return the separator, the rows, and each row's first index in `lines`, then their end."""
    with _extend_field_size_limit():
        separator = max(_SEPARATORS, key=lambda candidate: _count_uniform_rows(lines, candidate))
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows, line_offsets = [], [0]
        for row in reader:
            rows.append(row)
            line_offsets.append(reader.line_num)
    return separator, rows, line_offsets


def _infer_sample_types(
    names: list[str], sample: list[list[str]], request: ReadRequest
) -> tuple[str | None, list[int]]:
    """Return the decimal mark of the `sample` rows, and the indices of their non-numeric columns.

    Arrow converts the other columns while parsing, which is fast, or leaves them as strings.
    """
    columns = [
        pa.array([row[index].strip() for row in sample], pa.string()) for index in range(len(names))
    ]
    marks = {cells.infer_decimal_mark(column) for column in columns} - {None}
    text_names = match_columns(request.text, names).values()
    text_indices = [
        index
        for index, name in enumerate(names)
        if name in text_names or not cells.is_all_numeric(columns[index])
    ]
    return request.decimal or (marks.pop() if len(marks) == 1 else None), text_indices


def _read_as_utf8(request: ReadRequest) -> bytearray:
    """Transcode the file to UTF-8, with REPLACEMENT_CHARACTER for each undecodable byte."""
    is_compressed = request.path.suffix.lower() == ".gz"
    if is_compressed:
        request.check_gzip_size()
    data, encoding = bytearray(), request.encoding or "utf-8"
    try:
        with (
            gzip.open(request.path) if is_compressed else request.path.open("rb") as file,
            io.TextIOWrapper(file, encoding, errors="replace", newline="") as text,
        ):
            data += text.read(1).removeprefix("\ufeff").encode()
            while block := text.read(_BLOCK_BYTES):
                data += block.encode()
    except LookupError:
        raise InputError(
            f"{encoding!r} is not an encoding. Try cp1252 or utf-16.", code="invalid_argument"
        ) from None
    return data


def _check_decodable(request: ReadRequest, lines: list[str]) -> None:
    for line_number, line in enumerate(lines, 1):
        if REPLACEMENT_CHARACTER in line:
            raise build_encoding_error(request, f"line {line_number}", line)


@contextmanager
def _extend_field_size_limit() -> Iterator[None]:
    previous_limit = csv.field_size_limit(_BLOCK_BYTES)
    try:
        yield
    finally:
        csv.field_size_limit(previous_limit)


def _count_uniform_rows(lines: list[str], separator: str) -> int:
    """Count the rows that `separator` splits into the most frequent field count above 1."""
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


def _parse_body(
    request: ReadRequest,
    body: pa.Buffer,
    header_line: int,
    separator: str,
    column_count: int,
    convert_options: pyarrow.csv.ConvertOptions,
) -> tuple[pa.Table, np.ndarray]:
    """Return the rows below the header, and their line numbers."""
    names = [str(index) for index in range(column_count)]
    if not body.size:
        raise build_no_rows_error(request)
    invalid_rows: list[pyarrow.csv.InvalidRow] = []

    def handle_invalid_row(row: pyarrow.csv.InvalidRow) -> str:
        invalid_rows.append(row)
        is_blank = not row.text.strip(f"{separator} \t\x1a")  # \x1a is the DOS end-of-file mark
        return "skip" if is_blank else "error"

    try:
        table = pyarrow.csv.read_csv(
            body,
            # Arrow reports the number of an invalid row only when single-threaded.
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK_BYTES),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=handle_invalid_row,
            ),
            convert_options,
        )
    except pa.ArrowInvalid:
        if not invalid_rows:
            raise
        row = invalid_rows[-1]
        raise InputError(
            f"{request.path.name}, line {header_line + row.number}: {row.text[:80]!r} has "
            f"{row.actual_columns} field(s), but the header in line {header_line} has "
            f"{column_count}. Delete the line if it is a note, and quote any value that contains "
            f"{separator!r}.",
            code="malformed_row",
        ) from None
    row_indices = np.arange(table.num_rows + len(invalid_rows))
    skipped_indices = [row.number - 1 for row in invalid_rows]
    line_numbers = header_line + 1 + np.delete(row_indices, skipped_indices)
    # Arrow reads everything after an unclosed quote as the last cell.
    last_cell = str(table.columns[-1][-1].as_py()) if table.num_rows else ""
    if "\n" in last_cell and not bytes(body[-200:]).rstrip().endswith(b'"'):
        raise InputError(
            f"{request.path.name}, line {line_numbers[-1]}: the quote before "
            f"{last_cell.splitlines()[0][:40]!r} is never closed.",
            code="malformed_row",
        )
    return table, line_numbers

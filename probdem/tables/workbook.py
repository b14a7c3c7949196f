"""The reader for Excel and OpenDocument workbooks."""

import zipfile
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum

from probdem.errors import InputError
from probdem.tables.header import SAMPLE_ROW_COUNT, find_header_index
from probdem.tables.names import normalize_column_name
from probdem.tables.raw_table import (
    RawColumn,
    RawTable,
    ReadRequest,
    build_empty_file_error,
    build_no_rows_error,
)


def read_workbook(request: ReadRequest) -> RawTable:
    if zipfile.is_zipfile(request.path):
        with zipfile.ZipFile(request.path) as archive:
            request.check_size(sum(member.file_size for member in archive.infolist()))
    with CalamineWorkbook.from_path(request.path) as book:
        sheet = _select_sheet(book, request)
    rows: list[Any] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    header_index = find_header_index(rows[: SAMPLE_ROW_COUNT + (request.header or 0)], request)
    if _supports_merged_cells(request):
        # A vertically merged cell, such as a country over its years, applies to each of its rows.
        for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
            if top > header_index:
                for row in rows[top + 1 : bottom + 1]:
                    row[left : left + 1] = rows[top][left : left + 1]
    if header_index + 1 == len(rows):
        raise build_no_rows_error(request)
    columns = [
        _build_column(_format_cell(name), cells)
        for name, *cells in zip(*rows[header_index:], strict=True)
    ]
    row_numbers = np.arange(header_index + 2, len(rows) + 1)
    return RawTable(columns, row_numbers, defaults_to_decimal_point=False)


def _select_sheet(book: CalamineWorkbook, request: ReadRequest) -> CalamineSheet:
    """Return `request.sheet`; or else the sheet with most of `request.used`, or the only table."""
    names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if request.sheet is not None:
        return _load_sheet(book, request.select_table(names, "sheet"), request)
    used_names = set(map(normalize_column_name, request.used))

    def score_sheet(sheet: CalamineSheet) -> tuple[int, bool]:
        rows = sheet.to_python(nrows=SAMPLE_ROW_COUNT)
        values = {normalize_column_name(cell) for row in rows for cell in row}
        return len(used_names & values), sheet.width > 1 and sheet.height > 1

    sheets = {name: _load_sheet(book, name, request) for name in names}
    scores = {name: score_sheet(sheet) for name, sheet in sheets.items() if sheet.height}
    if not scores:
        raise build_empty_file_error(request)
    max_score = max(scores.values())
    candidates = [name for name, score in scores.items() if score == max_score]
    return sheets[request.select_table(candidates, "sheet")]


def _load_sheet(book: CalamineWorkbook, name: str, request: ReadRequest) -> CalamineSheet:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=_supports_merged_cells(request))
    except CalamineError as error:
        if "Cell limit exceeded" not in str(error):  # calamine has no exception class for this
            raise
        raise InputError(
            f"{request.path.name}: the sheet {name!r} spans too many cells to read. The usual "
            "cause is one stray cell far from the table: press Ctrl+End to find it, and delete "
            "its row.",
            code="limit_exceeded",
        ) from None


def _supports_merged_cells(request: ReadRequest) -> bool:
    return request.path.suffix.lower() != ".ods"  # a limitation of calamine


def _build_column(name: str, cells: Sequence[Any]) -> RawColumn:
    if all(cell == "" or isinstance(cell, int | float) for cell in cells):
        values = [np.nan if cell == "" else cell for cell in cells]
        return RawColumn(name, pd.Series(values, dtype=float))
    # Numeric cells are formatted with a point, which must not be parsed as a thousands separator.
    has_fraction = any(isinstance(cell, float) and cell % 1 for cell in cells)
    text = pa.chunked_array([[_format_cell(cell) for cell in cells]], pa.string())
    return RawColumn(name, text, "." if has_fraction else None)


def _format_cell(cell: object) -> str:
    if isinstance(cell, CellError):
        return cell.value
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)

"""Locates the header row in a sheet or text file that may start with title rows."""

import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from probdem.errors import InputError
from probdem.tables.cells import MISSING_MARKERS
from probdem.tables.names import normalize_column_name
from probdem.tables.raw_table import ReadRequest, build_empty_file_error

SAMPLE_ROW_COUNT = 60  # the leading rows that are searched for the header
_LETTER_PATTERN = re.compile(r"[^\W\d_]")
_NUMBER_PATTERN = re.compile(r"[-+−]?[.,]?\d[\d.,' ]*([eE][-+]?\d+)?")
_YEAR_NAME_PATTERN = re.compile(r"[A-Za-z]{0,2}_?(1[89]\d\d|20\d\d)(\.0| \[YR\d{4}\])?")

type Row = Sequence[object]


def find_header_index(rows: Sequence[Row], request: ReadRequest) -> int:
    """Return the index in `rows` of the header.

    Candidates have more than half as many non-empty cells as the widest row. The one with most
    names of `request.used` is selected; on a tie, the first that is not a title.
    """
    nonempty_cells = [[cell for cell in row if str(cell).strip()] for row in rows]
    if not any(nonempty_cells):
        raise build_empty_file_error(request)
    if request.header is not None:
        if not 1 <= request.header <= len(rows) or not nonempty_cells[request.header - 1]:
            raise InputError(
                f"{request.path.name} has no column names in row {request.header}.",
                code="invalid_argument",
            )
        return request.header - 1
    max_width = max(map(len, nonempty_cells))
    candidates = [index for index, row in enumerate(nonempty_cells) if 2 * len(row) > max_width]
    used_names = set(map(normalize_column_name, request.used))
    match_counts = {
        index: len(used_names.intersection(map(normalize_column_name, nonempty_cells[index])))
        for index in candidates
    }
    max_count = max(match_counts.values())
    header_index, *tied_indices = (i for i in candidates if match_counts[i] == max_count)
    for index in tied_indices:
        data_rows = [rows[candidate] for candidate in candidates if candidate > index]
        if _is_title(rows[header_index], rows[index], data_rows):
            header_index = index
    return header_index


def find_year_names(names: Iterable[object]) -> list[str]:
    """Return the names that are years, such as 1990, X1990 or 1990 [YR1990]."""
    return [str(name) for name in names if _YEAR_NAME_PATTERN.fullmatch(str(name).strip())]


def _is_title(row: Row, later_row: Row, data_rows: list[Row]) -> bool:
    """Return whether `later_row` has more words, and names a numeric column that `row` does not."""
    has_more_words = sum(map(_is_word, later_row)) > sum(map(_is_word, row))
    if not has_more_words or len(find_year_names(row)) > 1:
        return False
    for cell, later_cell, *data_cells in zip_longest(row, later_row, *data_rows, fillvalue=""):
        values = [
            text for value in data_cells if (text := str(value).strip()) not in MISSING_MARKERS
        ]
        is_numeric = values and all(map(_NUMBER_PATTERN.fullmatch, values))
        if is_numeric and _is_word(later_cell) and not _is_word(cell):
            return True
    return False


def _is_word(cell: object) -> bool:
    text = cell.strip() if isinstance(cell, str) else ""
    return (
        text not in MISSING_MARKERS
        and bool(_LETTER_PATTERN.search(text))
        and not _NUMBER_PATTERN.fullmatch(text)
    )

"""Type inference for a column of strings. A numeric column never silently becomes text."""

import unicodedata
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from probdem.columns import MIN_NUMERIC_SHARE
from probdem.errors import InputError

MISSING_MARKERS = frozenset(
    ["", ".", "..", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"]
    + [f".{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]  # Stata's extended missing values
)
MAX_DISPLAY_LENGTH = 60  # of a cell's value in a message
_MAX_INTEGER_CODE = 2**15  # exclusive; the fourth power of a smaller integer fits in int64
_MAX_EXACT_FLOAT = 2**53  # float64 cannot represent every integer from here on
_MIN_ISO2_SHARE = 0.5  # exclusive; the share of two-letter values at which NA is Namibia

type Cells = pa.ChunkedArray


def _build_number_pattern(decimal: str, thousands: str) -> str:
    integer = rf"(\d+|[1-9]\d{{0,2}}([{thousands} '’]\d{{3}})+)"
    return rf"(?i)^[-+]?(({integer}([{decimal}]\d*)?|[{decimal}]\d+)(e[-+]?\d+)?|inf|infinity)$"


_NUMBER_PATTERNS = {".": _build_number_pattern(".", ","), ",": _build_number_pattern(",", ".")}
# Also matches (5), 5-, 5%, $5, <5, 5 km and USD 5.1; but not 1990s, Region 5, 2-20 or a date.
_NUMBER_LIKE_PATTERN = (
    r"^([^\pL\d]*\d[\d.,' ]*([^\pL\d]*| [^\d]{1,12})|[^\d]{0,8}\d[\d,]*[.,]\d+[^\d]{0,12})$"
)
_DOTTED_DATE_PATTERN = r"^\d{1,2}\.\d{1,2}\.(\d\d|\d{4})$"


class AmbiguousValueError(InputError):
    """The first cell of `mask` cannot be parsed unambiguously. The caller adds its location.

    `template` is a format string of the column's `name`, the cell's `value`, and `fields`.
    """

    def __init__(self, template: str, mask: Cells, *, code: str, **fields: str) -> None:
        super().__init__(template, code=code)
        self.template = template
        self.row_index = pc.index(mask, True).as_py()
        self.fields = fields


def normalize_cells(cells: Cells, missing: Sequence[str]) -> Cells:
    """Trim whitespace, normalize to NFC, and set empty cells and `missing` values to null."""
    if not _is_all_true(pc.string_is_ascii(cells)):
        values, indices = _factorize_cells(cells)
        composed = [unicodedata.normalize("NFC", value) for value in values.to_pylist()]
        values = pc.replace_substring_regex(composed, r"\p{Zs}", " ")
        cells = pa.chunked_array([values.take(indices)])
    return _mask_values(pc.ascii_trim_whitespace(cells), ["", *missing])


def parse_numbers(
    cells: Cells, decimal: str | None, get_default_decimal: Callable[[], str | None]
) -> pd.Series | None:
    """Parse `cells` as numbers, or return None if they are text.

    `get_default_decimal` is called if `decimal` is None and the values are ambiguous, like 1.234.
    """
    cells = _mask_values(cells, MISSING_MARKERS)
    values, indices = _factorize_cells(cells)
    if _is_all_true(pc.is_in(pc.utf8_lower(values), pa.array(["true", "false"]))):
        return pc.equal(pc.utf8_lower(cells), "true").cast(pa.int64()).to_pandas()
    values = pc.replace_substring_regex(pc.utf8_normalize(values, "NFKC"), "^[−–]", "-")
    is_valid = {mark: _match_regex(values, pattern) for mark, pattern in _NUMBER_PATTERNS.items()}
    is_number = pc.or_(*is_valid.values())
    if not _is_all_true(is_number):
        is_formatted = pc.and_not(
            _match_regex(values, _NUMBER_LIKE_PATTERN), _match_regex(values, _DOTTED_DATE_PATTERN)
        )
        is_number_like = pc.or_(is_formatted, is_number)
        shares = (pc.mean(is_number_like).as_py(), pc.mean(is_number_like.take(indices)).as_py())
        if max(shares) < MIN_NUMERIC_SHARE:
            return None
        raise AmbiguousValueError(
            "is not a plain number, in a numeric column. Correct it; or pass --missing {value} "
            "if it means missing, or --text {name} if the column is categorical",
            pc.invert(is_number).take(indices),
            code="non_numeric_column",
        )
    mark = decimal or infer_decimal_mark(values)
    if mark is None and _is_any_true(has_mark := _match_regex(values, "[.,]")):
        mark = get_default_decimal()
        if mark is None:
            raise AmbiguousValueError(
                "could have a decimal mark or a thousands separator. Specify the file's decimal "
                "mark with --decimal . or --decimal ,",
                has_mark.take(indices),
                code="ambiguous_value",
            )
    mark = mark or "."
    if not _is_all_true(is_valid[mark]):
        raise AmbiguousValueError(
            f"does not use the column's decimal mark '{mark}'. Use one mark throughout",
            pc.invert(is_valid[mark]).take(indices),
            code="ambiguous_value",
        )
    thousands = "," if mark == "." else "."
    digits = pc.replace_substring_regex(values, rf"^\+|[ '’{thousands}]", "")
    return _cast_to_numbers(pc.replace_substring(digits, ",", ".").take(indices))


def normalize_numeric_dtype(column: pd.Series) -> pd.Series:
    """Convert numbers to floats, so that powers cannot overflow.

    Small integers (codes and years), and identifiers that floats would conflate, stay integers.
    """
    if column.dtype.kind not in "iuf":
        return column
    floats = pd.Series(column.to_numpy(float, na_value=np.nan, copy=True), copy=False)
    max_magnitude = np.abs(floats.to_numpy()).max()  # NaN if any value is missing
    if max_magnitude < _MAX_INTEGER_CODE and (floats == floats.round()).all():
        return floats.astype(np.int64)
    if (
        column.dtype.kind != "f"
        and floats.abs().max() >= _MAX_EXACT_FLOAT
        and floats.nunique() < column.nunique()
    ):
        return column
    return floats


def parse_text(cells: Cells, has_explicit_nulls: bool, is_declared: bool) -> pd.Series:
    """Convert `cells` to text. NA is a code among two-letter codes, and otherwise missing.

    A column that the user has declared as text (`is_declared`) never raises an error.
    """
    cells = _mask_values(cells, MISSING_MARKERS - {"NA"})
    if not is_declared:
        _check_spellings(cells)
    if has_explicit_nulls or not _is_any_true(is_na := pc.equal(cells, "NA")):
        return cells.to_pandas()
    without_na = _mask_values(cells, ["NA"])
    levels = pc.unique(without_na).drop_null()
    if not len(levels) or pc.mean(_match_regex(levels, "^[A-Za-z]{2}$")).as_py() > _MIN_ISO2_SHARE:
        return cells.to_pandas()
    has_abbreviations = _is_all_true(_match_regex(levels, "^[A-Z]{2,5}$"))
    if has_abbreviations and is_declared:
        return cells.to_pandas()
    if has_abbreviations and not _is_all_true(_match_regex(levels, "^...$")):  # ISO3 has no NA
        raise AmbiguousValueError(
            "could be a code, like the column's other values, or mean missing. Pass "
            "--text {name} if it is a code, or --missing NA",
            is_na,
            code="ambiguous_value",
        )
    return without_na.to_pandas()


def infer_decimal_mark(cells: Cells) -> str | None:
    """Return the most frequent decimal mark among the unambiguous numbers, if there are any."""
    with_point, with_comma = (_match_regex(cells, pattern) for pattern in _NUMBER_PATTERNS.values())
    point_count = pc.sum(pc.and_not(with_point, with_comma), min_count=0).as_py()
    comma_count = pc.sum(pc.and_not(with_comma, with_point), min_count=0).as_py()
    if point_count == comma_count == 0:
        return None
    return "." if point_count >= comma_count else ","


def has_ambiguous_comma(cells: Cells) -> bool:
    """Return whether any cell is a number like 1,234."""
    return _is_any_true(_match_regex(cells, r"^[-+]?\d+,\d{3}$"))


def is_all_numeric(cells: Cells) -> bool:
    """Return whether `cells` has non-missing values, and all of them are numbers."""
    cells = _mask_values(cells, MISSING_MARKERS)
    is_number = pc.or_(*(_match_regex(cells, pattern) for pattern in _NUMBER_PATTERNS.values()))
    return bool(pc.all(is_number).as_py())


def _check_spellings(cells: Cells) -> None:
    """Reject variants such as Party, party and "party.", which would be three categories."""
    counts = pc.value_counts(cells.drop_null()).sort("descending", by="counts")
    values = counts.field("values")
    keys = pc.utf8_rtrim(pc.utf8_lower(pc.utf8_normalize(values, "NFKC")), ".")
    keys = pc.replace_substring_regex(keys, "[‘’ʼ]", "'")
    most_frequent = values.take(pc.index_in(keys, keys))
    if _is_any_true(is_variant := pc.not_equal(values, most_frequent)):
        index = pc.index(is_variant, True).as_py()
        raise AmbiguousValueError(
            "is spelled {other} in other rows. Use one spelling, or pass --text {name} if they "
            "are different categories",
            pc.equal(cells, values[index]),
            code="inconsistent_spelling",
            other=repr(most_frequent[index].as_py()[:MAX_DISPLAY_LENGTH]),
        )


def _factorize_cells(cells: Cells) -> tuple[pa.Array, pa.Array]:
    """Return the distinct values, and each row's index into them."""
    encoded = pc.dictionary_encode(cells).combine_chunks()
    return encoded.dictionary, encoded.indices


def _cast_to_numbers(cells: Cells) -> pd.Series:
    if not cells.null_count:
        with suppress(pa.ArrowInvalid):  # a long identifier is exact only as an integer
            cells[:1000].cast(pa.int64())  # fails early on fractions
            return cells.cast(pa.int64()).to_pandas()
    return cells.cast(pa.float64()).to_pandas()


def _mask_values(cells: Cells, values: Collection[str]) -> Cells:
    """Set the cells that equal one of `values` to null."""
    mask = pc.is_in(cells, pa.array(list(values), pa.string()))
    return pc.if_else(mask, None, cells) if _is_any_true(mask) else cells


def _match_regex(cells: Cells, pattern: str) -> Cells:
    return pc.match_substring_regex(cells, pattern)


def _is_all_true(mask: Cells) -> bool:
    return bool(pc.all(mask, min_count=0).as_py())


def _is_any_true(mask: Cells) -> bool:
    return bool(pc.any(mask, min_count=0).as_py())

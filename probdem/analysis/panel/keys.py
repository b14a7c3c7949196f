"""A panel's country and year columns."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from probdem import columns, countries
from probdem.draws.keys import SYSTEMS, factorize_codes
from probdem.errors import InputError
from probdem.messages import format_option, select_message
from probdem.tables.labels import get_value_labels
from probdem.tables.years import read_years

MAX_WRONG_TYPE_SHARE = 0.5  # of distinct codes; a minority is reported as unmatched rows instead


@dataclass(frozen=True, eq=False)
class Keys:
    """One country column of a panel, with its years."""

    codes: pd.Series
    years: np.ndarray
    system: str
    labels: dict[float, str] = field(default_factory=dict)  # the column's value labels

    def take(self, positions: np.ndarray) -> Self:
        return replace(self, codes=self.codes.iloc[positions], years=self.years[positions])

    def with_codes(self, codes: pd.Series) -> Self:
        """Replace the codes. In a text system, a labelled number is replaced by its label."""
        if self.labels and self.system in countries.TEXT_SYSTEMS:
            codes = codes.astype(object).map(lambda code: self.labels.get(code, code))
        return replace(self, codes=codes)

    def to_cow(self, date: countries.Date = "31 December", system: str | None = None) -> np.ndarray:
        """Return float COW codes, NaN where a key is no state. `system` overrides the keys' own."""
        if self.system == countries.UNIT:
            return np.full(len(self.years), np.nan)
        cow_codes = countries.to_cow(self.codes, self.years, system or self.system, date)
        return cow_codes.to_numpy(float, na_value=np.nan)

    def get_identities(self) -> np.ndarray:
        """Return a label per row that is equal for one country, however its code is spelled."""
        code_indices, distinct_codes = factorize_codes(self.codes, self.system)
        if self.system != "name":
            return np.array([*distinct_codes, None], dtype=object)[code_indices]
        # A state has several names, and keeps its identity in the years before independence.
        fallbacks = [
            spells[0].cow if (spells := countries.find_spells(name, "name")) else name
            for name in distinct_codes
        ]
        identities = np.array([*fallbacks, None], dtype=object)[code_indices]
        cow_codes = self.to_cow()
        is_state = ~np.isnan(cow_codes)
        identities[is_state] = cow_codes[is_state].astype(int)
        return identities


def read_keys(data: pd.DataFrame, country: str, year: str, system: str) -> Keys:
    if system not in SYSTEMS:
        raise InputError(
            f"system must be one of {', '.join(SYSTEMS)}; got {system!r}.", code="invalid_argument"
        )
    codes = columns.get_column(data, country).reset_index(drop=True).copy()
    keys = Keys(codes, read_years(data, year), system, get_value_labels(data, country))
    keys = keys.with_codes(codes)
    _, distinct_codes = columns.factorize_values(keys.codes)
    if system in countries.NUMERIC_SYSTEMS:
        _reject_text_codes(country, distinct_codes, system)
    elif system in countries.TEXT_SYSTEMS:
        _reject_numeric_codes(country, distinct_codes, system)
    return keys


def _reject_text_codes(country: str, distinct_codes: list[Any], system: str) -> None:
    text_codes = [
        code
        for code in distinct_codes
        if isinstance(code, str)
        and any(map(str.isalpha, code))
        and countries.normalize_code(code, system) is None
    ]
    if len(text_codes) > MAX_WRONG_TYPE_SHARE * len(distinct_codes):
        hint = select_message("pandas: convert_categoricals=False", r="haven::read_dta keeps them")
        raise InputError(
            f"The column {country!r} contains text such as {text_codes[0]!r}, but system "
            f"{system!r} takes numbers. Use system 'name', 'iso3' or 'iso2'; or, if this is the "
            "label text of a Stata or SPSS variable whose values are the codes, read those "
            f"instead ({hint}).",
            code="wrong_country_system",
        )


def _reject_numeric_codes(country: str, distinct_codes: list[Any], system: str) -> None:
    numbers = [code for code in distinct_codes if countries.normalize_code(code, "cow") is not None]
    if len(numbers) > MAX_WRONG_TYPE_SHARE * len(distinct_codes):
        reader = select_message(
            "pandas.read_stata or probdem.tables.read_table", r="haven::read_dta"
        )
        raise InputError(
            f"The column {country!r} contains numbers such as {numbers[0]}, but system {system!r} "
            f"takes text. If the names are its value labels, read the file with {reader}, which "
            "preserves them. If it contains codes, specify their system, such as "
            f"{format_option('system', 'cow')}.",
            code="wrong_country_system",
        )

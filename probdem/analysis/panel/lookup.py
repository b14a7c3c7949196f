"""Map a panel's keys to a measure's rows."""

from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from probdem import countries
from probdem.analysis.panel.keys import Keys
from probdem.draws import Draws
from probdem.draws.keys import factorize_codes
from probdem.errors import InputError
from probdem.tables.labels import get_value_labels

_YEAR_SPAN = 2**33  # exceeds the difference between any two years of a measure
_INVALID_KEY = np.iinfo(np.int64).min


class Lookup:
    """Matches keys in the measure's own system by code, and other keys by the state denoted."""

    def __init__(self, keys: Keys, measure: Draws) -> None:
        if keys.system == countries.UNIT and measure.system != countries.UNIT:
            raise InputError(
                f"{measure.name} scores states, but system 'unit' does not identify states. "
                f"Specify the system of the country codes: {', '.join(countries.SYSTEMS)}.",
                code="wrong_country_system",
            )
        self.keys, self.measure = keys, measure
        self.cow = keys.to_cow(measure.date)
        self._measure_years = measure.keys["year"].to_numpy()
        self._measure_code_indices, measure_codes = factorize_codes(
            measure.keys[measure.system], measure.system
        )
        # Each panel row's index into `measure_codes`, or -1.
        self._code_indices = np.full(len(keys.years), -1)
        if measure.system in (keys.system, countries.UNIT):
            panel_code_indices, panel_codes = factorize_codes(keys.codes, measure.system)
            if measure.system == countries.UNIT:
                panel_codes = _recode_by_labels(
                    panel_codes,
                    keys.labels,
                    measure_codes,
                    get_value_labels(measure.keys, countries.UNIT),
                )
            index_by_code = {code: index for index, code in enumerate(measure_codes)}
            recoded = [index_by_code.get(code, -1) for code in panel_codes]
            self._code_indices = np.array([*recoded, -1])[panel_code_indices]

    @cached_property
    def is_nonstate_unit(self) -> np.ndarray:
        """True where the measure scores the row's code in a year when it denotes no state."""
        return np.isin(self._code_indices, self._measure_code_indices[np.isnan(self.measure.cow)])

    def find_rows(self, shift: int) -> np.ndarray:
        """Return the measure's row for each key's country `shift` years later, or -1."""
        years = self.keys.years + shift
        is_state = ~np.isnan(self.cow)
        code_indices = np.where(is_state | self.is_nonstate_unit, self._code_indices, -1)
        rows = match_keys(self._measure_code_indices, self._measure_years, code_indices, years)
        measure_cow = np.nan_to_num(self.measure.cow, nan=-1)
        # A state may have had another code in the shifted year; its lineage code is constant.
        for recode in (np.asarray, countries.to_lineage_codes) if shift else (np.asarray,):
            if len(unmatched := np.flatnonzero((rows < 0) & is_state)):
                rows[unmatched] = match_keys(
                    recode(measure_cow),
                    self._measure_years,
                    recode(self.cow[unmatched]),
                    years[unmatched],
                )
        return rows

    def is_ambiguous(self, shift: int) -> np.ndarray:
        """Return True where the row's state has two rows in the measure, under two codes."""
        measure_keys = pd.DataFrame({"cow": self.measure.cow, "year": self._measure_years}).dropna()
        cow_codes, years = measure_keys[measure_keys.duplicated()].drop_duplicates().to_numpy().T
        return match_keys(cow_codes, years, self.cow, self.keys.years + shift) >= 0


def _recode_by_labels(
    codes: list[Any],
    labels: dict[float, str],
    measure_codes: list[Any],
    measure_labels: dict[float, str],
) -> list[Any]:
    """Return the measure's code for each of the units `codes`, or None.

    Stata's encode numbers each file separately, so where both sides name a unit, by a value label
    or as text, the names decide. A unit without a name on one side is matched by its code.
    """

    def get_name(code: Any, value_labels: dict[float, str]) -> Any:
        name = code if isinstance(code, str) else value_labels.get(code)
        return name and countries.normalize_code(name, countries.UNIT)

    names = {code: get_name(code, measure_labels) for code in measure_codes}
    name_counts = Counter(names.values())
    code_by_name = {name: code for code, name in names.items() if name_counts[name] == 1}
    recoded = []
    for code in codes:
        name = get_name(code, labels)
        if name is None or names.get(code) == name:
            recoded.append(code)
        else:
            recoded.append(code_by_name.get(name, code if names.get(code) is None else None))
    return recoded


def match_keys(
    table_codes: np.ndarray, table_years: np.ndarray, codes: np.ndarray, years: np.ndarray
) -> np.ndarray:
    """Return the table row of each (code, year), or -1 if it is absent or duplicated.

    A negative or NaN code matches nothing.
    """
    if not (codes >= 0).any():
        return np.full(len(codes), -1)
    table_keys = pd.Index(_pack_keys(table_codes, table_years))
    unique_rows = np.flatnonzero(~table_keys.duplicated(keep=False) & (table_codes >= 0))
    matches = table_keys[unique_rows].get_indexer(pd.Index(_pack_keys(codes, years)))
    return np.append(unique_rows, -1)[matches]


def _pack_keys(codes: np.ndarray, years: np.ndarray) -> np.ndarray:
    is_valid = (codes >= 0) & (np.abs(years) < _YEAR_SPAN / 2)
    integer_codes = np.where(is_valid, codes, 0).astype(np.int64)
    integer_years = np.where(is_valid, years, 0).astype(np.int64)
    return np.where(is_valid, integer_codes * _YEAR_SPAN + integer_years, _INVALID_KEY)

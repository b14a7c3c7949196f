"""Operators across units: a selection of rows, and weighted averages of groups."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from probdem import columns, countries
from probdem.draws.grid import YearGrid
from probdem.draws.keys import SYSTEMS, format_key
from probdem.draws.matching import describe_unmatched_units, match_rows, resolve_system
from probdem.draws.operators import Operator
from probdem.draws.protocol import Measure
from probdem.errors import AnalysisWarning, InputError, emit_warning
from probdem.messages import format_list
from probdem.tables.years import read_years

if TYPE_CHECKING:
    from scipy import sparse

type GroupOutput = Literal["groups", "members", "peers"]


@dataclass(frozen=True, eq=False)
class Selection(Operator):
    is_selected: np.ndarray  # (source rows,)
    suffix = "selection"
    description = "selected rows of"

    def __call__(self, grid: YearGrid, values: np.ndarray) -> np.ndarray:
        return np.asarray(values[self.is_selected])

    def map_values(self, grid: YearGrid, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.flatnonzero(self.is_selected), self(grid, values)

    def build_arguments(
        self, source: Measure, rows: np.ndarray, values: np.ndarray
    ) -> dict[str, Any]:
        details = source.details.iloc[rows]
        return super().build_arguments(source, rows, values) | {"details": details}


@dataclass(frozen=True, eq=False)
class GroupAverage(Operator):
    """y = M x, where each row of M (result rows x source rows) sums to 1."""

    matrix: sparse.csr_array
    keys: pd.DataFrame  # of the result
    rows: np.ndarray  # the source row of a member, for each result row
    is_weighted: bool
    output: GroupOutput
    suffix = "average"

    @property
    def description(self) -> str:
        members = "peer" if self.output == "peers" else "group"
        return f"the {'weighted ' if self.is_weighted else ''}{members} average of"

    def __call__(self, grid: YearGrid, values: np.ndarray) -> np.ndarray:
        return np.asarray(self.matrix @ values)

    def map_values(self, grid: YearGrid, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.rows, self(grid, values)

    def build_arguments(
        self, source: Measure, rows: np.ndarray, values: np.ndarray
    ) -> dict[str, Any]:
        """Each input is averaged over the members that have it."""
        inputs: Any = source.inputs
        if (table := source.coded_inputs).size:
            totals = pd.DataFrame(self.matrix @ table.fillna(0).to_numpy(), columns=table.columns)
            inputs = totals / (self.matrix @ table.notna().to_numpy(float))
        details = pd.DataFrame({"n_units": np.diff(self.matrix.indptr)})
        return {"keys": self.keys, "inputs": inputs, "details": details}


def build_group_average(
    measure: Measure, groups: Any, weights: Any, system: str | None, output: GroupOutput
) -> GroupAverage:
    """See `Draws.average_groups` for the forms of `groups` and `weights`."""
    from scipy import sparse  # slow to import, and not needed to load a measure

    groups = _to_pandas(groups)
    if isinstance(weights, str) and isinstance(groups, pd.DataFrame):
        weight_column = columns.get_column(groups, weights)
        groups = groups.drop(columns=weights)
        key_columns = _find_key_columns(groups, system)
        weights = groups[key_columns].assign(**{weights: weight_column})
    members = _read_row_values(measure, "groups", groups, system)
    if weights is None:
        members["weight"] = 1.0
    else:
        members["weight"] = _read_weights(measure, weights, system, members["row"].to_numpy())
    members["year"] = measure.keys["year"].to_numpy()[members["row"]]
    cells = members.groupby(["value", "year"], sort=False).ngroup().to_numpy()
    rows, row_count = members["row"].to_numpy(), len(measure.keys)
    member_weights = members["weight"].to_numpy()
    matrix = sparse.csr_array((member_weights, (cells, rows)), (cells.max() + 1, row_count))
    if output == "groups":
        first_members = members.iloc[np.unique(cells, return_index=True)[1]]
        keys = first_members[["value", "year"]].rename(columns={"value": countries.UNIT})
        rows = first_members["row"].to_numpy()
    else:
        _reject_repeated_rows(measure, rows, f"group, which output '{output}' does not allow")
        keys, matrix = measure.keys.iloc[rows], matrix[cells]
        if output == "peers":
            matrix -= sparse.csr_array((member_weights, (np.arange(len(rows)), rows)), matrix.shape)
    matrix.eliminate_zeros()
    totals = matrix.sum(axis=1)
    keys = keys.reset_index(drop=True)[totals > 0]
    if keys.empty:
        raise InputError(
            f"No average of {measure.name} has a member with a positive weight.", code="no_rows"
        )
    unit_order = pd.factorize(keys.iloc[:, 0])[0]
    order = keys.index.to_numpy()[np.lexsort((keys["year"], unit_order))]
    matrix = sparse.csr_array(sparse.diags_array(1 / totals[order]) @ matrix[order])
    return GroupAverage(matrix, keys.loc[order], rows[order], weights is not None, output)


def _read_weights(
    measure: Measure, weights: Any, system: str | None, member_rows: np.ndarray
) -> np.ndarray:
    """Return the weight of each of `member_rows`; 0 where it is missing."""
    table = _read_row_values(measure, "weights", weights, system)
    _reject_repeated_rows(measure, table["row"].to_numpy(), "weight")
    by_row = np.full(len(measure.keys), np.nan)
    by_row[table["row"]] = columns.to_floats(table["value"].rename("weights"))
    values = by_row[member_rows]
    if (is_invalid := (values < 0) | np.isinf(values)).any():
        raise InputError(
            f"Weights must be finite and non-negative, but that of "
            f"{format_key(measure.keys, member_rows[is_invalid][0])} is {values[is_invalid][0]:g}.",
            code="invalid_weights",
        )
    if (is_missing := np.isnan(values)).any():
        message = (
            f"The averages omit {is_missing.sum():,} of {len(values):,} members' rows, which have "
            f"no weight; the first is {format_key(measure.keys, member_rows[is_missing][0])}."
        )
        emit_warning(AnalysisWarning(message, code="missing_weights"))
    return np.nan_to_num(values)


def _reject_repeated_rows(measure: Measure, rows: np.ndarray, attribute: str) -> None:
    if (is_repeated := pd.Index(rows).duplicated()).any():
        raise InputError(
            f"{format_key(measure.keys, rows[is_repeated][0])} has more than one {attribute}.",
            code="duplicate_key",
        )


def _read_row_values(
    measure: Measure, parameter: str, argument: Any, system: str | None
) -> pd.DataFrame:
    """Return the distinct pairs of a `row` of `measure` and its `value` in `argument`."""
    argument, years = _to_pandas(argument), None
    if isinstance(argument, pd.Series) and not argument.index.equals(measure.keys.index):
        level_names = [name or f"level_{i}" for i, name in enumerate(argument.index.names)]
        argument = argument.rename("value").rename_axis(level_names).reset_index()
    if isinstance(argument, Mapping):
        pairs = [
            pair
            for key, value in argument.items()
            for pair in ([(unit, key) for unit in value] if is_list_like(value) else [(key, value)])
        ]
        argument = pd.DataFrame(pairs, columns=["code", "value"], dtype=object)
    if isinstance(argument, pd.DataFrame) and argument.shape[1]:
        key_columns = _find_key_columns(argument, system)
        if len(value_columns := argument.columns.drop(key_columns)) != 1:
            raise InputError(
                f"The table {parameter} needs a column of units, optionally year, and one column "
                f"of {parameter}; it has {format_list(argument.columns)}.",
                code="invalid_argument",
            )
        codes = argument[key_columns[0]]
        if system is None and codes.name in SYSTEMS:
            system = str(codes.name)
        system = resolve_system(measure, codes, system)
        if "year" in key_columns:
            years = read_years(argument, "year")
        matches = match_rows(measure, codes, system, years)
        message = describe_unmatched_units(measure, codes, matches["entry"], system)
        if message and parameter == "groups" and len(matches):
            emit_warning(AnalysisWarning(message, code="unmatched_rows"))
        rows, values = matches["row"], argument[value_columns[0]].iloc[matches["entry"]]
    elif is_list_like(argument) and np.shape(argument) == (len(measure.keys),):
        rows, values = measure.keys.index.to_series(), pd.Series(argument)
    else:
        raise InputError(
            f"{parameter} must map units to values, be a table, or have a value for each of the "
            f"{len(measure.keys):,} rows of {measure.name}.",
            code="invalid_argument",
        )
    table = pd.DataFrame({"row": rows.to_numpy(), "value": values.to_numpy(object)})
    table = table[columns.factorize_values(table["value"])[0] >= 0].drop_duplicates()
    if table.empty:
        raise InputError(
            f"{parameter} has a value for no row of {measure.name}, whose codes are "
            f"{measure.system}. Check the codes and their system.",
            code="no_rows",
        )
    return table


def _find_key_columns(table: pd.DataFrame, system: str | None) -> list[Any]:
    """Return the column of units, followed by year if the table has it."""
    candidates = [name for name in table.columns if name != "year"] or [table.columns[0]]
    # A column `name` or `unit` that is not first may hold the groups' labels.
    systems = [system] if system else [name for name in SYSTEMS if name not in ("name", "unit")]
    unit_column = next((name for name in candidates if name in systems), candidates[0])
    return [unit_column, "year"] if "year" in table.columns else [unit_column]


def _to_pandas(value: Any) -> Any:
    return value.to_pandas() if hasattr(type(value), "to_pandas") else value

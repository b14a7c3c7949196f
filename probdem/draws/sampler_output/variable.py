"""One variable's draws, in a form that is independent of the sampler that made them."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from probdem.draws.sampler_output.stan_csv import read_stan_csv
from probdem.errors import InputError
from probdem.messages import format_list

_CHAIN_COLUMNS = ("chain__", ".chain", "chain")
_MAX_LISTED_VARIABLES = 20


@dataclass(frozen=True)
class Variable:
    """`values` is (elements, draws), with `chain_count` chains of equal length concatenated.

    `labels` has a row per element and a column per dimension: Stan's one-based indices, or the
    coordinates of an ArviZ object.
    """

    name: str
    values: np.ndarray
    labels: pd.DataFrame
    chain_count: int
    divergence_count: int


def read_variable(posterior: Any, name: str) -> Variable:
    """Select a reader by the interface of `posterior`, so that no sampler is imported."""
    paths = posterior if isinstance(posterior, list | tuple) else [posterior]
    if paths and all(isinstance(path, str | os.PathLike) for path in paths):
        return _read_table(read_csv_columns(paths, name), name)
    if isinstance(posterior, pd.DataFrame):
        return _read_table(posterior, name)
    if hasattr(posterior, "stan_variable"):
        return _read_cmdstanpy_fit(posterior, name)
    if hasattr(posterior, "posterior") or hasattr(posterior, "dims"):
        return _read_xarray(posterior, name)
    raise InputError(
        "posterior must be a cmdstanpy fit, the paths of CmdStan's CSV files, an ArviZ object or a "
        f"table with a row per draw; got {type(posterior).__name__}. For an array with a row per "
        "key and a column per draw, call Draws(name, keys, values).",
        code="invalid_argument",
    )


def read_csv_columns(paths: Any, name: str) -> pd.DataFrame:
    """Return the columns of the variable `name` in CmdStan's CSV files, as `read_stan_csv` does."""
    table = read_stan_csv(paths, lambda column: _split_column(column)[0] == name)
    _require_variable(name, (_split_column(column)[0] for column in table.attrs.pop("columns")))
    return table


def _split_column(column: Any) -> tuple[str, list[str]]:
    """Return the variable and the indices of a column named as by Stan or by R.

    >>> _split_column("theta.2.10"), _split_column("theta[USA, 1990]")
    (('theta', ['2', '10']), ('theta', ['USA', '1990']))
    """
    if match := re.fullmatch(r"([^[]+)\[(.*)\]", str(column)):
        return match[1], [label.strip() for label in match[2].split(",")]
    name, *indices = re.split(r"\.(?=\d+(?:\.\d+)*$)", str(column))
    return name, indices


def _require_variable(name: str, names: Iterable[Any]) -> None:
    available = [str(other) for other in dict.fromkeys(names) if not str(other).endswith("__")]
    if name not in available:
        raise InputError(
            f"The posterior has no variable {name!r}. It has "
            f"{format_list(available, _MAX_LISTED_VARIABLES)}.",
            code="unknown_variable",
        )


def _read_table(table: pd.DataFrame, name: str) -> Variable:
    parsed = {column: _split_column(column) for column in table.columns}
    _require_variable(name, (variable for variable, _ in parsed.values()))
    if ".log_weight" in table:
        raise InputError(
            "The posterior's draws are weighted. Resample them with posterior::resample_draws().",
            code="invalid_draws",
        )
    indices = {column: index for column, (variable, index) in parsed.items() if variable == name}
    labels = pd.DataFrame(list(indices.values()))
    chain_count = 1
    if chain_column := next(filter(table.__contains__, _CHAIN_COLUMNS), None):
        table = table.sort_values(chain_column, kind="stable")
        chain_lengths = table[chain_column].value_counts()
        chain_count = len(chain_lengths) if chain_lengths.nunique() == 1 else 1
    values = table[list(indices)].to_numpy().T
    if labels.shape[1] == 1 and labels[0].str.isdecimal().all():
        order = np.argsort(labels[0].astype(int).to_numpy())  # theta[10] may precede theta[2]
        values, labels = values[order], labels.iloc[order]
    divergence_count = int(table["divergent__"].sum()) if "divergent__" in table else 0
    return Variable(name, values, labels, chain_count, divergence_count)


def _read_cmdstanpy_fit(fit: Any, name: str) -> Variable:
    _require_variable(name, (_split_column(column)[0] for column in fit.column_names))
    if hasattr(fit, "optimized_params_np"):
        raise InputError(
            "posterior holds a posterior mode, and no draws. Pass the output of a sampler.",
            code="invalid_draws",
        )
    values = fit.stan_variable(name)
    labels = pd.DataFrame(list(np.ndindex(values.shape[1:]))) + 1
    divergences = getattr(fit, "divergences", None)
    return Variable(
        name,
        values.reshape(len(values), -1).T,
        labels,
        getattr(fit, "chains", 1),
        0 if divergences is None else int(divergences.sum()),
    )


def _read_xarray(posterior: Any, name: str) -> Variable:
    """Read a DataTree or InferenceData, its posterior group, or one array of that group."""
    array = getattr(posterior, "posterior", posterior)
    if hasattr(array, "data_vars"):
        _require_variable(name, array.data_vars)
        array = array[name]
    sample_dimensions = [key for key in ("chain", "draw", "sample") if key in array.dims]
    if not sample_dimensions:
        raise InputError(
            f"{name} needs the dimensions chain and draw, or sample; it has "
            f"{format_list(array.dims)}.",
            code="invalid_draws",
        )
    dimensions = [key for key in array.dims if key not in sample_dimensions]
    coordinates = {key: array[key].to_numpy() for key in dimensions}
    labels = pd.DataFrame(index=[0])
    for key, values in coordinates.items():
        labels = labels.merge(pd.DataFrame({key: values}), how="cross")
    divergences = getattr(getattr(posterior, "sample_stats", None), "diverging", 0)
    return Variable(
        name,
        array.transpose(*dimensions, *sample_dimensions).to_numpy().reshape(len(labels), -1),
        labels,
        array.sizes.get("chain", 1),
        int(np.sum(divergences)),
    )

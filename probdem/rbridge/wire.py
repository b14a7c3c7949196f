"""Messages and tables in R's serialization format. See also `rpackage/R/wire.R`.

A table's column is sent as doubles with a `kind`, so that NaN is the only missing value.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
from rdata import conversion, parser, unparser

from probdem.tables.labels import set_value_labels

type Message = dict[str, Any]

_SECONDS_PER_DAY = 86_400
_MAX_R_INTEGER = 2**31 - 1  # in absolute value, because -2**31 is R's NA


def decode_message(data: Any) -> Any:
    """A matrix becomes an array, a vector of length one a scalar, and any other vector a list."""
    return _to_python(conversion.convert(parser.parse_data(bytes(data), extension=".rds")))


def _to_python(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(name): _to_python(element) for name, element in value.items()}
    if isinstance(value, list):
        return [_to_python(element) for element in value]
    if isinstance(value, np.ndarray) and value.ndim <= 1:
        return value.item() if value.size == 1 else value.tolist()
    return value


def encode_message(value: Any) -> bytearray:
    """Return a bytearray, which reticulate converts to a raw vector, unlike bytes."""
    converted = conversion.convert_python_to_r_data(value)
    return bytearray(unparser.unparse_data(converted, file_type="rds"))


def pack_strings(values: Iterable[Any]) -> np.ndarray:
    """R receives this as a character vector, whereas a Python list becomes an R list."""
    return np.array([str(value) for value in values], dtype=str)


def pack_numbers(values: Any) -> np.ndarray:
    return np.asarray(values, dtype=float)


def unpack_table(columns: list[Message]) -> pd.DataFrame:
    series = [pd.Series(_unpack_column(column), name=column["name"]) for column in columns]
    table = pd.concat(series, axis=1) if series else pd.DataFrame()
    labels_by_column = {
        column["name"]: dict(zip(labels["values"], labels["names"], strict=True))
        for column in columns
        if (labels := column.get("labels"))
    }
    set_value_labels(table, labels_by_column)
    return table


def _unpack_column(column: Message) -> Any:
    values, kind = column["values"].ravel().astype(float), column["kind"]
    is_missing = np.isnan(values)
    values[is_missing] = np.nan  # R's NA is a signalling NaN, which makes numpy warn
    if kind in ("factor", "text"):
        codes = np.where(is_missing, 0, values).astype(int) - 1
        if kind == "factor":
            return pd.Categorical.from_codes(codes, column["levels"])
        return np.array([*column["levels"], None], dtype=object)[codes]
    if kind in ("date", "time"):
        seconds_per_unit = _SECONDS_PER_DAY if kind == "date" else 1
        milliseconds = np.where(np.isfinite(values), values, np.nan) * 1000 * seconds_per_unit
        return milliseconds.astype("datetime64[ms]")
    if kind == "number":
        return values
    return pd.array(values, dtype={"integer": "Int64", "logical": "boolean"}[kind])


def pack_table(table: pd.DataFrame) -> list[Message]:
    return [{"name": str(name), **_pack_column(column)} for name, column in table.items()]


def _pack_column(column: pd.Series) -> Message:
    if isinstance(column.dtype, pd.CategoricalDtype):
        kind = "ordered" if column.cat.ordered else "factor"
        return _pack_codes(kind, column.cat.codes.to_numpy(), column.cat.categories)
    dtype = types.infer_dtype(column)
    if dtype in ("datetime64", "datetime", "date"):
        elapsed = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
        seconds = elapsed.dt.total_seconds().to_numpy(float)
        if np.nansum(seconds % _SECONDS_PER_DAY):
            return {"kind": "time", "values": seconds}
        return {"kind": "date", "values": seconds / _SECONDS_PER_DAY}
    if dtype in ("timedelta64", "timedelta"):
        days = pd.to_timedelta(column) / pd.Timedelta(days=1)
        return {"kind": "days", "values": days.to_numpy(float, na_value=np.nan)}
    if dtype in ("boolean", "integer", "floating", "mixed-integer-float", "decimal"):
        values = column.to_numpy(float, na_value=np.nan)
        is_integer = dtype == "integer" and not (np.abs(values) > _MAX_R_INTEGER).any()
        kind = "logical" if dtype == "boolean" else "integer" if is_integer else "number"
        return {"kind": kind, "values": values}
    return _pack_codes("text", *pd.factorize(column.astype(object).map(str, na_action="ignore")))


def _pack_codes(kind: str, codes: np.ndarray, levels: Any) -> Message:
    values = np.where(codes < 0, np.nan, codes + 1)
    return {"kind": kind, "values": values, "levels": pack_strings(levels)}

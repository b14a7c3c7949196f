"""Readers for Stata, SPSS, R and Parquet, whose columns are typed. Labelled codes stay numeric."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from probdem.errors import InputError
from probdem.tables.labels import get_value_labels, set_value_labels
from probdem.tables.raw_table import RawColumn, RawTable, ReadRequest


@dataclass(frozen=True)
class _LabelledVector:
    """An R vector of class haven_labelled."""

    values: Any
    labels: dict[Any, str]


def read_stata(request: ReadRequest) -> RawTable:
    # pandas reads the cells, since ReadStat rejects a whole file for one undecodable string.
    # Date conversion would turn a year that `tsset` has formatted into a timestamp.
    frame = pd.read_stata(request.path, convert_categoricals=False, convert_dates=False)
    return _to_raw_table(frame, _read_stata_labels(request))


def _read_stata_labels(request: ReadRequest) -> Mapping[str, Mapping[Any, str]]:
    """Return each variable's value labels, a mapping that pandas does not expose."""
    import pyreadstat

    try:
        _, metadata = pyreadstat.read_dta(
            request.path, metadataonly=True, encoding=request.encoding
        )
    except (pyreadstat.ReadstatError, UnicodeError) as error:
        raise InputError(
            f"The labels in {request.path.name} cannot be decoded ({error}). Specify their "
            "encoding, such as --encoding cp1252 for Western European Windows.",
            code="invalid_encoding",
        ) from error
    return metadata.variable_value_labels


def read_spss(request: ReadRequest) -> RawTable:
    import pyreadstat

    frame, metadata = pyreadstat.read_sav(request.path, encoding=request.encoding)
    return _to_raw_table(frame, metadata.variable_value_labels)


def read_parquet(request: ReadRequest) -> RawTable:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(request.path) as file:
        request.check_cell_count(file.metadata.num_rows, file.metadata.num_columns)
        frame = file.read().to_pandas()
    # A panel saved from pandas often has its keys in the index.
    index_names = [name for name in frame.index.names if name and name not in frame.columns]
    return _to_raw_table(frame.reset_index(index_names), {})


def read_rdata(request: ReadRequest) -> RawTable:
    import rdata

    is_rds = request.path.suffix.lower() == ".rds"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # rdata warns for each subclass, such as tibble
        content = (rdata.read_rds if is_rds else rdata.read_rda)(
            request.path,
            default_encoding=request.encoding or "utf-8",
            constructor_dict={
                **rdata.conversion.DEFAULT_CLASS_MAP,
                "data.frame": _convert_data_frame,
                "factor": _convert_factor,
                "ordered": _convert_factor,
                "integer64": _convert_integer64,
                "haven_labelled": _convert_labelled_vector,
                "haven_labelled_spss": _convert_labelled_vector,
            },
        )
    objects = {request.path.stem: content} if is_rds else content
    frames = {
        str(name): value for name, value in objects.items() if isinstance(value, pd.DataFrame)
    }
    if not frames:
        raise InputError(f"{request.path.name} contains no data frame.", code="unreadable_file")
    frame = frames[request.select_table(list(frames), "data frame")]
    return _to_raw_table(frame, {name: get_value_labels(frame, name) for name in frame.columns})


def _convert_data_frame(columns: Mapping[str, Any], attributes: Mapping[str, Any]) -> pd.DataFrame:
    """Flatten one-column matrices, which scale() returns, and drop wider matrices and lists."""
    from rdata.conversion import dataframe_constructor

    labelled = {name: item for name, item in columns.items() if isinstance(item, _LabelledVector)}
    columns = {**columns, **{name: vector.values for name, vector in labelled.items()}}
    vectors = {
        name: column[:, 0] if getattr(column, "ndim", 1) == 2 else column
        for name, column in columns.items()
        if getattr(column, "shape", ())[1:] in ((), (1,)) and not isinstance(column, dict)
    }
    frame = dataframe_constructor(vectors, attributes)
    set_value_labels(
        frame, {name: _filter_numeric_labels(vector.labels) for name, vector in labelled.items()}
    )
    return frame


def _convert_factor(codes: np.ndarray, attributes: Mapping[str, Any]) -> pd.Categorical[str]:
    levels = ["<NA>" if level is None else str(level) for level in attributes["levels"]]  # addNA()
    return pd.Categorical.from_codes(np.ma.filled(codes, 0).astype(int) - 1, pd.Index(levels))


def _convert_integer64(doubles: np.ndarray, _: Mapping[str, Any]) -> Any:
    """bit64 stores integers in the bits of doubles. data.table's fread uses it for large values."""
    integers = np.ascontiguousarray(doubles, dtype=np.float64).view(np.int64)
    return pd.arrays.IntegerArray(integers, integers == np.iinfo(np.int64).min)


def _convert_labelled_vector(values: np.ndarray, attributes: Mapping[str, Any]) -> _LabelledVector:
    """Extract the labels, and mask SPSS's user-defined missing values."""
    column = pd.Series(values)
    is_missing = column.isin(attributes.get("na_values", []))
    if "na_range" in attributes:
        is_missing |= column.between(*attributes["na_range"])
    labels: Any = attributes.get("labels")  # a named vector, which rdata reads as a DataArray
    pairs = labels.to_series().items() if hasattr(labels, "to_series") else []
    return _LabelledVector(
        column.mask(is_missing).array, {value: str(label) for label, value in pairs}
    )


def _filter_numeric_labels(labels: Mapping[Any, str]) -> dict[float, str]:
    return {float(code): label for code, label in labels.items() if isinstance(code, int | float)}


def _to_raw_table(
    frame: pd.DataFrame, labels_by_column: Mapping[str, Mapping[Any, str]]
) -> RawTable:
    frame = frame.reset_index(drop=True)
    columns = [
        RawColumn(
            str(name),
            _to_cells(column),
            labels=_filter_numeric_labels(labels_by_column.get(str(name), {})),
        )
        for name, column in frame.items()
    ]
    return RawTable(columns, np.arange(1, len(frame) + 1), has_explicit_nulls=True)


def _to_cells(column: pd.Series) -> pa.ChunkedArray | pd.Series:
    kind = pd.api.types.infer_dtype(column, skipna=True)
    if kind == "string":
        return pa.table({"text": column})["text"].cast(pa.string())
    if kind in ("boolean", "decimal", "empty"):
        return pd.Series(column.to_numpy(float, na_value=np.nan))
    return column

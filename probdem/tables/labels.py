"""Value labels of Stata, SPSS and haven, stored in a DataFrame's `attrs`."""

from collections.abc import Hashable, Mapping
from typing import Any, Self

import pandas as pd

_ATTRS_KEY = "value_labels"


class _SharedLabels(dict[str, Mapping[float, str]]):
    def __deepcopy__(self, _: Any) -> Self:
        return self  # pandas deep-copies `attrs` in every operation, which is slow for a survey


def set_value_labels(
    table: pd.DataFrame, labels_by_column: Mapping[str, Mapping[float, str]]
) -> None:
    if labels_by_column:
        table.attrs[_ATTRS_KEY] = _SharedLabels(labels_by_column)


def get_value_labels(table: pd.DataFrame, column: Hashable) -> dict[float, str]:
    labels = table.attrs.get(_ATTRS_KEY, {}).get(column, {})
    return {float(value): str(label) for value, label in labels.items()}

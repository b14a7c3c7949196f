"""Binary responses in long format, and the `data` block of stan/irt.stan."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class BinaryResponses:
    """Indices are zero-based. A cell is a (regime, item) pair with at least one response."""

    items: list[str]
    row_regime: np.ndarray  # (rows,)
    cell_regime: np.ndarray  # (cells,)
    cell_item: np.ndarray  # (cells,)
    response_row: np.ndarray  # (responses,)
    response_cell: np.ndarray  # (responses,)
    values: np.ndarray  # (responses,), 0 or 1

    @classmethod
    def from_table(cls, regimes: pd.Series, table: pd.DataFrame) -> Self:
        """Build from each row's regime and a `table` with a column of 0, 1 or NaN per item."""
        row_regime, matrix = pd.factorize(regimes)[0], table.to_numpy(float)
        item_count = matrix.shape[1]
        rows, items = np.nonzero(~np.isnan(matrix))
        cell_codes, cells = np.unique(row_regime[rows] * item_count + items, return_inverse=True)
        cell_regime, cell_item = np.divmod(cell_codes, item_count)
        values = matrix[rows, items].astype(int)
        return cls(list(table.columns), row_regime, cell_regime, cell_item, rows, cells, values)

    @property
    def response_item(self) -> np.ndarray:
        return self.cell_item[self.response_cell]

    @property
    def regime_count(self) -> int:
        return int(self.row_regime.max()) + 1

    def to_stan_data(self) -> dict[str, Any]:
        """Return the data without the scales. Rows with equal cells and values share a pattern."""
        cells, signs = np.zeros((2, len(self.items), len(self.row_regime)), int)
        cells[self.response_item, self.response_row] = self.response_cell
        signs[self.response_item, self.response_row] = 2 * self.values - 1
        _, first_rows, row_pattern = np.unique(
            np.vstack([cells, signs]), axis=1, return_index=True, return_inverse=True
        )
        return {
            "n_items": len(self.items),
            "n_regimes": self.regime_count,
            "n_cells": len(self.cell_item),
            "cell_regime": (self.cell_regime + 1).tolist(),
            "cell_item": (self.cell_item + 1).tolist(),
            "n_patterns": len(first_rows),
            "cell": (cells[:, first_rows] + 1).tolist(),
            "response": signs[:, first_rows].tolist(),
            "n_rows": len(self.row_regime),
            "row_pattern": (row_pattern + 1).tolist(),
            "row_regime": (self.row_regime + 1).tolist(),
        }

"""Residuals on fixed effects and further columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from probdem.analysis.solvers.algebra import build_basis
from probdem.analysis.solvers.fixed_effects import Absorber


@dataclass(frozen=True, eq=False)
class Residualizer:
    """Maps V, (n_rows, q), to MV - BB'WMV, where M absorbs the fixed effects."""

    absorber: Absorber
    basis: np.ndarray  # B, (n_rows, p): orthonormal under W, and orthogonal to the fixed effects
    weights: np.ndarray  # the diagonal of W

    @classmethod
    def from_columns(cls, absorber: Absorber, columns: np.ndarray, weights: np.ndarray) -> Self:
        return cls(absorber, build_basis(absorber(columns), columns, weights), weights)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        demeaned = self.absorber(values)
        return np.asarray(demeaned - np.dot(self.basis, self.basis.T * self.weights @ demeaned))

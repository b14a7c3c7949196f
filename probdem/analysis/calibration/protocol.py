"""What the calibrators for a posterior and for classical error have in common."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np


@dataclass(frozen=True, eq=False, kw_only=True)
class CalibratedValues:
    """The prediction of k latent terms.

    Attributes:
        shift: What is added to the posterior means, (n_rows, k).
        error_covariance: V, the terms' error covariance summed over rows, (k, k).
        residual_covariance: What remains of V given the controls, (k, k).
        perturbations: Independent changes of `shift`, (n_rows, k) each, whose size is one standard
            deviation of the uncertainty about the controls' overlap.
    """

    shift: np.ndarray
    error_covariance: np.ndarray
    residual_covariance: np.ndarray
    perturbations: Sequence[np.ndarray] = ()


class Calibrator(Protocol):
    """Predicts the k latent terms of one posterior."""

    @property
    def indices(self) -> list[int]:
        """The terms' indices in the design."""

    @property
    def row_covariances(self) -> np.ndarray:
        """Each row's error covariance, (n_rows, k, k)."""

    @property
    def prediction(self) -> CalibratedValues: ...

    def compute_influence(self, response: np.ndarray) -> np.ndarray:
        """Return each row's influence, (n_rows, p), on p coefficients through the calibration.

        `response`, (k, p, n_rows), is the coefficients' derivative with respect to each term's
        value in each row.
        """

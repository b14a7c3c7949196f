"""The interface shared by built-in models, users' functions and the sensitivity analysis."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd

from probdem.analysis.calibration import Calibration
from probdem.analysis.controls import ControlRoles
from probdem.analysis.estimators.estimates import Estimates
from probdem.analysis.estimators.sensitivity_report import SensitivityReport
from probdem.analysis.formula import CoefficientName
from probdem.analysis.formula.sample import DropReason
from probdem.analysis.model import Model
from probdem.analysis.panel import Panel
from probdem.draws import Draws
from probdem.errors import AnalysisWarning


@dataclass(frozen=True, eq=False, kw_only=True)
class EstimationResult:
    """The output of one estimation, as data. `results.build_fit` presents it as a `Fit`."""

    method: str  # one of METHODS, or ORDINARY
    estimates: Estimates
    coefficient_names: list[CoefficientName]
    rows: np.ndarray  # indices of the panel rows used
    nobs: int
    dropped: dict[DropReason, int]
    measures: list[Draws]
    estimator: Estimator  # refits by another method, and computes reliability
    report: Any  # the report class of the estimator's own package, such as BuiltinReport
    cluster_unit: str = "clusters"
    calibration: Calibration | None = None  # only under method="calibrated"
    sensitivity: SensitivityReport | None = None  # only for measures known by a mean and an sd
    warnings: Sequence[AnalysisWarning] = ()


@dataclass(frozen=True, eq=False)
class ApproximateFit:
    """Calibrated estimates with a cheap covariance, for comparing error models."""

    params: pd.Series
    covariance: pd.DataFrame

    def reindex_terms(self, terms: pd.Index) -> tuple[np.ndarray, np.ndarray]:
        """Return the estimates and covariance in the order of `terms`; NaN for an absent term."""
        covariance = self.covariance.reindex(index=terms, columns=terms)
        return self.params.reindex(terms).to_numpy(), covariance.to_numpy()


class Estimator(Protocol):
    """A model bound to a panel, which can be estimated by any method."""

    @property
    def model(self) -> Model | None:
        """The design matrix and clusters; None for a user's function without `calibrate`."""

    @property
    def roles(self) -> ControlRoles: ...

    @property
    def reliability(self) -> pd.Series:
        """Each latent term's share of signal after the controls and fixed effects."""

    def estimate(self, method: str) -> EstimationResult: ...

    def approximate_fit(self) -> ApproximateFit: ...

    def resolve_model(self) -> Self:
        """Return an estimator whose `model` has every control that will be calibrated."""

    def with_panel(self, panel: Panel, roles: ControlRoles) -> Self:
        """Return the same estimator on a panel with other draws."""

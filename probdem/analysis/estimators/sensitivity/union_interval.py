"""Estimates whose confidence intervals are the union of those under each plausible error model."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import product
from typing import Any, Self, override

import numpy as np
import pandas as pd
from scipy import special

from probdem.analysis.estimators.estimates import Estimates, Inference
from probdem.analysis.estimators.protocol import ApproximateFit
from probdem.analysis.solvers.algebra import compute_quadratic_forms
from probdem.errors import EstimationError

_CONFIDENCE_LEVEL = 0.95
MAX_DF = 1e12  # replaces infinite degrees of freedom in the t quantile


@dataclass(frozen=True, eq=False, kw_only=True)
class ShiftedEstimates(Estimates):
    """The estimates under another error model. All inherited fields but `params` are the reported.

    The two covariances may be approximate, since only their ratio scales the standard errors.
    """

    shift: np.ndarray  # `params` minus the reported ones
    approximate_covariance: np.ndarray
    reported_covariance: np.ndarray

    @classmethod
    def from_fits(
        cls, estimates: Estimates, fit: ApproximateFit, reported: ApproximateFit, terms: pd.Index
    ) -> Self:
        """Shift the reported `estimates` by the difference between `fit` and `reported`."""
        params, covariance = fit.reindex_terms(terms)
        reported_params, reported_covariance = reported.reindex_terms(terms)
        shift = params - reported_params
        if np.isnan(shift).any():
            raise EstimationError(
                f"{terms[np.isnan(shift)][0]} is identified under only some error models of a "
                "published summary. State the measure's kind and persistence, or omit the term.",
                code="inconsistent_terms",
            )
        return cls(
            **_get_base_fields(estimates) | {"params": estimates.params + shift},
            shift=shift,
            approximate_covariance=np.nan_to_num(covariance),
            reported_covariance=np.nan_to_num(reported_covariance),
        )

    def compute_std_error_ratio(self, combinations: np.ndarray) -> np.ndarray:
        """Return sqrt(c'Vc / c'V₀c) per row c of `combinations`; 1 unless both are positive."""
        variance = compute_quadratic_forms(combinations, self.approximate_covariance)
        reported = compute_quadratic_forms(combinations, self.reported_covariance)
        is_defined = (variance > 0) & (reported > 0)
        return np.sqrt(np.divide(variance, reported, out=np.ones(len(variance)), where=is_defined))

    @override
    def compute_std_errors(self, combinations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        std_errors, df = super().compute_std_errors(combinations)
        return std_errors * self.compute_std_error_ratio(combinations), df

    @property
    @override
    def covariance(self) -> np.ndarray:
        """Only its correlations are used. They are the reported ones if the fit has none."""
        has_variances = (self.approximate_covariance.diagonal() > 0).all()
        return self.approximate_covariance if has_variances else super().covariance


@dataclass(frozen=True, eq=False, kw_only=True)
class UnionEstimates(Estimates):
    """Tests and intervals use `alternatives`.

    Other software builds symmetric intervals from the standard errors and the covariance, so those
    are widened until a symmetric 95% interval covers the union.
    """

    reported: Estimates
    shifted: Sequence[ShiftedEstimates]

    @classmethod
    def from_estimates(
        cls, estimates: Estimates, alternatives_by_measure: Sequence[Sequence[ShiftedEstimates]]
    ) -> Self:
        """Each measure's alternatives hold the other measures at their reported error models.

        With several measures, the combinations of each one's two extreme models are added.
        """
        shifted = [fit for fits in alternatives_by_measure for fit in fits]
        if len(alternatives_by_measure) > 1:
            corners = product(*map(_select_extremes, alternatives_by_measure))
            shifted += map(_combine_shifts, corners)
        return cls(**_get_base_fields(estimates), reported=estimates, shifted=shifted)

    @property
    @override
    def alternatives(self) -> Sequence[Estimates]:
        return self.shifted

    @override
    def infer_combinations(
        self, combinations: np.ndarray, estimate: np.ndarray | None = None
    ) -> Inference:
        """The standard error is the largest |c'd| / q + s over alternatives, for each row c.

        Here d is an alternative's shift, s its standard error, and q the t quantile of 95%.
        """
        estimate, std_error, df, *_ = self.reported.infer_combinations(combinations, estimate)
        shifts = np.array([combinations @ fit.shift for fit in self.shifted])
        ratios = np.array([fit.compute_std_error_ratio(combinations) for fit in self.shifted])
        quantile = special.stdtrit(np.minimum(df, MAX_DF), (1 + _CONFIDENCE_LEVEL) / 2)
        union_se = (np.abs(shifts) / quantile + std_error * ratios).max(axis=0)
        return Inference(estimate, union_se, df, estimate + shifts, std_error * ratios)

    @override
    def compute_std_errors(self, combinations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        inference = self.infer_combinations(combinations)
        return inference.std_error, inference.df

    @property
    @override
    def covariance(self) -> np.ndarray:
        return np.asarray(self.reported.covariance + self._added_covariance)

    @cached_property
    def _added_covariance(self) -> np.ndarray:
        """Each term's increase in variance, with the uncentered correlations of the shifts."""
        identity = np.eye(len(self.params))
        reported_se, _ = self.reported.compute_std_errors(identity)
        union_se, _ = self.compute_std_errors(identity)
        added_variances = np.nan_to_num(union_se**2 - reported_se**2).clip(0)
        shifts = np.array([fit.shift for fit in self.shifted])
        shifts *= np.sqrt(added_variances) / np.maximum(np.linalg.norm(shifts, axis=0), 1e-300)
        covariance = shifts.T @ shifts
        np.fill_diagonal(covariance, added_variances)
        return np.asarray(covariance)


def _get_base_fields(estimates: Estimates) -> dict[str, Any]:
    return {field.name: getattr(estimates, field.name) for field in fields(Estimates)}


def _select_extremes(fits: Sequence[ShiftedEstimates]) -> list[ShiftedEstimates]:
    """Return the two fits whose estimates are furthest apart, in reported standard errors."""
    scales = np.sqrt(np.abs(fits[0].reported_covariance.diagonal()))
    shifts = np.array([fit.shift for fit in fits]) / np.where(scales > 0, scales, np.inf)
    distances = np.linalg.norm(shifts - shifts[:, None], axis=2)
    return [fits[index] for index in np.unravel_index(distances.argmax(), distances.shape)]


def _combine_shifts(fits: Sequence[ShiftedEstimates]) -> ShiftedEstimates:
    """Add the shifts of several measures, and take the covariance of the least precise fit."""
    shift = np.sum([fit.shift for fit in fits], axis=0)
    identity = np.eye(len(shift))
    widest = max(fits, key=lambda fit: fit.compute_std_error_ratio(identity).sum())
    return replace(widest, params=widest.params - widest.shift + shift, shift=shift)

"""A published mean and sd per row, and the draws that each error model implies."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from probdem.draws.published.error_model import ERROR_MODEL_KINDS, ErrorModel, ErrorModelKind
from probdem.draws.published.marginals import Marginals
from probdem.draws.published.noise import apply_ar1_filter, generate_white_noise
from probdem.draws.published.panel_index import PanelIndex
from probdem.draws.published.persistence import (
    MAX_PERSISTENCE,
    RUN_BANDWIDTHS,
    PersistenceBound,
    compute_run_bound,
    estimate_random_walk_persistence,
)
from probdem.draws.published.smoother import smooth_estimates

# A floor on the weight of a row's data in its posterior mean, since unshrinking divides by it.
_MIN_DATA_WEIGHT = 0.1
# The errors' share of the observed changes cannot exceed 1. The excess allows for inexact sds.
_MAX_ERROR_SHARE = 1.25
_LOG_VARIANCE_OFFSET = 1e-3  # relative to the mean variance; keeps the logarithm of 0 finite


@dataclass(frozen=True, eq=False)
class PublishedSummary:
    """Published marginals. `kind` and `persistence` are None unless the user specified them."""

    name: str
    index: PanelIndex
    marginals: Marginals
    kind: ErrorModelKind | None
    persistence: float | None
    n_draws: int
    seed: int

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_white_noise"}

    @cached_property
    def _white_noise(self) -> np.ndarray:
        return generate_white_noise(self.name, self.seed, len(self.index.units), self.n_draws)

    @cached_property
    def _unshrunk_marginals(self) -> Marginals:
        """The classical estimates behind a posterior that shrank each row to the grand mean μ.

        For posterior means m and variances v, the prior variance is τ² = var(m) + mean(v), and a
        row's data have weight w = 1 - v / τ². The estimate is μ + (m - μ) / w, with variance v / w.
        """
        mean, scale = self.marginals.mean, self.marginals.scale
        variance = _remove_tail_inflation(self.marginals.sd**2, mean)
        weight = np.maximum(1 - variance / (mean.var() + variance.mean()), _MIN_DATA_WEIGHT)
        estimate = mean.mean() + (mean - mean.mean()) / weight
        return Marginals(scale.clip_to_interior(estimate, mean), np.sqrt(variance / weight), scale)

    def _get_marginals(self, kind: ErrorModelKind) -> Marginals:
        return self._unshrunk_marginals if kind == "independent" else self.marginals

    @cached_property
    def persistence_bounds(self) -> dict[ErrorModelKind, PersistenceBound]:
        """A bound for each kind whose errors are classical."""
        bounds: dict[ErrorModelKind, PersistenceBound] = {}
        for kind in ERROR_MODEL_KINDS:
            if kind != "dynamic":
                marginals = self._get_marginals(kind)
                bounds[kind] = PersistenceBound(self.index, marginals.mean, marginals.sd)
        return bounds

    @cached_property
    def random_walk_persistence(self) -> float:
        return estimate_random_walk_persistence(self.index, self.marginals.mean, self.marginals.sd)

    def is_possible(self, error_model: ErrorModel) -> bool:
        """Return False if the errors alone would produce larger changes than are observed."""
        if error_model.kind == "dynamic":
            return True
        bound = self.persistence_bounds[error_model.kind]
        return bound.compute_max_error_share(error_model.persistence) <= _MAX_ERROR_SHARE

    def get_persistence_grid(self, kind: ErrorModelKind) -> list[float]:
        """Return five increasing persistences that span the plausible range, around its estimate.

        For a dynamic model, errors decay at most twice as fast as under a random-walk prior, and
        they do not decay within a run of unchanged means.
        """
        if not self.index.modal_gap:
            return [0.0] * 5
        high = MAX_PERSISTENCE
        if kind == "dynamic":
            mean, sd = self.marginals.mean, self.marginals.sd
            run_bound = compute_run_bound(self.index, mean, sd, min(RUN_BANDWIDTHS))
            low = max(self.random_walk_persistence**2, run_bound)
            center = max(self.random_walk_persistence, run_bound)
            return [low, (low + center) / 2, center, (center + high) / 2, high]
        bound = self.persistence_bounds[kind]
        low, center = bound.min_plausible_persistence, bound.central_persistence
        lower, upper = (
            bound.interpolate_persistence(*ends, 0.5) for ends in ((low, center), (center, high))
        )
        return [low, lower, center, upper, high]

    @property
    def is_fully_stated(self) -> bool:
        return self.kind is not None and self.persistence is not None

    @cached_property
    def reported_model(self) -> ErrorModel:
        """The error model of every point estimate. An unstated kind is dynamic."""
        kind = self.kind or "dynamic"
        if self.persistence is not None:
            return ErrorModel(kind, self.persistence)
        return ErrorModel(kind, self.get_persistence_grid(kind)[2])

    @cached_property
    def model_grid(self) -> list[ErrorModel]:
        """The plausible range of each possible kind, and `plausible_models`, in order."""
        stated = [] if self.persistence is None else [self.persistence]
        models = [
            ErrorModel(kind, persistence)
            for kind in ([self.kind] if self.kind else ERROR_MODEL_KINDS)
            for persistence in sorted({*self.get_persistence_grid(kind), *stated})
        ]
        return [model for model in models if self.kind or self.is_possible(model)]

    @cached_property
    def plausible_models(self) -> list[ErrorModel]:
        """The error models that neither the user nor the data rule out."""
        if self.is_fully_stated:
            return [self.reported_model]
        return [m for m in self.model_grid if self.persistence in (None, m.persistence)]

    def simulate_default_draws(self) -> np.ndarray:
        """Return draws around the published means, for every use except a calibrated fit."""
        persistence = self.random_walk_persistence if self.persistence is None else self.persistence
        return self.simulate_draws(ErrorModel("dynamic", persistence), self.n_draws)

    def simulate_draws(self, error_model: ErrorModel, n_draws: int) -> np.ndarray:
        """Return draws (rows, n_draws) with AR(1) errors.

        They are a posterior if `error_model` is dynamic, and otherwise the classical estimates
        plus replicates of their error.
        """
        noise = self._white_noise[:, :n_draws]
        errors = apply_ar1_filter(noise, self.index, error_model.persistence)
        return self._get_marginals(error_model.kind).transform_noise(errors)

    def simulate_smoothed_draws(self, error_model: ErrorModel, n_draws: int) -> np.ndarray:
        """Return posterior draws (rows, n_draws) under a prior that links a unit's years."""
        estimates = self._get_marginals(error_model.kind)
        noise = self._white_noise[:, :n_draws]
        mean, sd, errors = smooth_estimates(
            self.index, estimates.mean, estimates.sd, error_model.persistence, noise
        )
        mean = estimates.scale.clip_to_interior(mean, estimates.mean)
        return Marginals(mean, sd, estimates.scale).transform_noise(errors)


def _remove_tail_inflation(variance: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Remove the growth of posterior `variance` (rows,) toward extreme values of `mean` (rows,).

    Ordinal items are uninformative in the tails. That widens a row's posterior because of the
    responses observed, and does not imply that the row had less data and was shrunk more.

    With z the standardized mean, log(variance) is regressed on min(z, 0)² and max(z, 0)² with
    nonnegative coefficients. The fitted factor is divided out, and the mean variance is restored.
    """
    z_scores = (mean - mean.mean()) / mean.std()
    tails = np.column_stack([z_scores.clip(max=0), z_scores.clip(min=0)]) ** 2
    tails -= tails.mean(axis=0)
    log_variance = np.log(variance + _LOG_VARIANCE_OFFSET * variance.mean())
    coefficients = np.linalg.lstsq(tails, log_variance)[0]
    if coefficients.min() < 0:
        # The constrained solution then uses at most one tail: the one that fits best alone.
        norms = np.linalg.norm(tails, axis=0)
        projections = (log_variance @ tails / norms).clip(0)
        coefficients = np.where(projections == projections.max(), projections / norms, 0)
    adjusted = variance / np.exp(tails @ coefficients)
    return np.asarray(adjusted * variance.mean() / adjusted.mean())

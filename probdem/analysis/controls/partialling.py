"""One posterior's terms and controls, with the fixed effects and declared inputs partialled out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from probdem.analysis.controls.control import Control
from probdem.analysis.covariance.score_error import (
    build_error_reader,
    compute_row_error_covariances,
)
from probdem.analysis.formula import Design, Term
from probdem.analysis.panel.scores import iter_row_blocks
from probdem.analysis.solvers.algebra import find_independent_columns, orthonormalize_columns
from probdem.analysis.solvers.fixed_effects import Absorber
from probdem.analysis.solvers.projection import Residualizer

_SAMPLE_DRAW_COUNT = 16
_FULL_PARTICIPATION_VARIANCE = 0.02  # relative to the mean posterior variance


@dataclass(frozen=True, eq=False)
class PartialledPosterior:
    """k terms of the design, l - k auxiliary terms, and q control columns.

    Attributes:
        indices: The k terms' indices in the design.
        terms: Those terms, then the auxiliary terms.
        participation: Each row's share in the calibration, (n_rows,); see `compute_participation`.
        residualizer: Partials out the fixed effects, the conditioning columns and `means`, under
            the design's weights times `participation`.
        means: m, the terms' posterior means, partialled under those weights, (n_rows, l).
        controls: z, partialled likewise, (n_rows, q).
        sources: The control that each of those columns belongs to.
        whitening: A, (q, q), such that zA has orthonormal residuals on m.
        row_covariances: Each row's posterior covariance, partialled, (n_rows, l, l).
        slope_projector: Maps a column to the k terms' coefficients in its regression on those
            terms and the controls, (k, n_rows).
    """

    indices: list[int]
    terms: list[Term]
    participation: np.ndarray
    residualizer: Residualizer
    means: np.ndarray
    controls: np.ndarray
    sources: list[Control]
    whitening: np.ndarray
    row_covariances: np.ndarray
    slope_projector: np.ndarray


def select_sample_draws(term: Term) -> slice:
    """Return a few evenly spaced draws, for a quantity that needs little precision."""
    return slice(0, term.n_draws, max(term.n_draws // _SAMPLE_DRAW_COUNT, 1))


def compute_participation(terms: Sequence[Term], weights: np.ndarray) -> np.ndarray:
    """Return min(1, vᵢ / (0.02 v̄)), (n_rows,), where vᵢ is row i's posterior variance.

    A row whose score is known exactly is thus neither shifted nor used as evidence. With several
    terms, the largest value counts.
    """
    participation = np.zeros(len(weights))
    for term in terms:
        read_errors = build_error_reader(term, [select_sample_draws(term)])
        blocks = iter_row_blocks(len(weights), _SAMPLE_DRAW_COUNT)
        variances = np.concatenate([np.vecdot(u, u) for u in map(read_errors, blocks)])
        if mean_variance := np.average(variances, weights=weights):
            ratios = variances / (_FULL_PARTICIPATION_VARIANCE * mean_variance)
            participation = np.maximum(participation, np.minimum(ratios, 1).round(12))
    return participation


def reweight_absorber(
    absorber: Absorber, weights: np.ndarray, participation: np.ndarray
) -> Absorber:
    if participation.min() == 1:
        return absorber
    return Absorber(absorber.fixed_effects, weights * participation)


def partial_out_posterior(
    design: Design,
    indices: list[int],
    auxiliary_terms: Sequence[Term],
    conditioning: Sequence[Control],
    evidence: Sequence[Control],
    absorber: Absorber,
) -> PartialledPosterior | None:
    """Partial the fixed effects and `conditioning` out of the terms' means and of `evidence`.

    The columns [1, conditioning, means, evidence] are factorized as QR, without the collinear ones.
    The trailing blocks of Q and R give the partialled columns, and the last block of R⁻¹ whitens
    the controls' residuals.

    Return None if none of the terms `indices` varies among the rows with posterior variance.
    """
    latent = [*(design.terms[index] for index in indices), *auxiliary_terms]
    participation = compute_participation(latent[: len(indices)], design.weights)
    weights = design.weights * participation
    row_absorber = reweight_absorber(absorber, design.weights, participation)

    conditioning_columns = [np.ones(len(weights)), *(x for c in conditioning for x in c.columns)]
    sources = [control for control in evidence for _ in control.columns]
    control_columns = [column for control in evidence for column in control.columns]
    matrix = np.column_stack([*conditioning_columns, *(t.mean for t in latent), *control_columns])
    demeaned = row_absorber(matrix)
    is_independent = find_independent_columns(demeaned, matrix, weights)
    boundaries = np.cumsum([len(conditioning_columns), len(latent)])
    is_conditioning, is_varying, is_control = np.split(is_independent, boundaries)
    # A term that appears only in interactions may have no variance left to calibrate.
    indices = [index for index, varies in zip(indices, is_varying, strict=False) if varies]
    if not indices:
        return None
    terms = [term for term, varies in zip(latent, is_varying, strict=True) if varies]
    start = int(is_conditioning.sum())
    stop = start + len(terms)
    basis, inverse_factor = orthonormalize_columns(demeaned[:, is_independent], weights)
    partialled = basis[:, start:] @ np.linalg.inv(inverse_factor[start:, start:])

    # The model is fitted to all rows, so its errors are partialled under the design's weights.
    model_columns = absorber(matrix[:, is_independent])
    model_basis = orthonormalize_columns(model_columns, design.weights)[0]
    has_chance_fit = terms[0].error == "row" and design.outcome_term not in indices
    error_basis = _scale_error_basis(model_basis, stop) if has_chance_fit else model_basis[:, :stop]
    regressors = np.delete(model_columns, np.s_[start + len(indices) : stop], axis=1)
    regressor_basis, to_params = orthonormalize_columns(regressors, design.weights)
    to_slopes = to_params[start : start + len(indices)]
    return PartialledPosterior(
        indices=indices,
        terms=terms,
        participation=participation,
        residualizer=Residualizer(row_absorber, basis[:, :stop], weights),
        means=partialled[:, : len(terms)],
        controls=partialled[:, len(terms) :],
        sources=[source for source, used in zip(sources, is_control, strict=True) if used],
        whitening=inverse_factor[stop:, stop:],
        row_covariances=compute_row_error_covariances(terms, absorber, error_basis, design.weights),
        slope_projector=to_slopes @ regressor_basis.T * design.weights,
    )


def _scale_error_basis(basis: np.ndarray, first_control: int) -> np.ndarray:
    """Scale the q controls' basis vectors so that all but one's chance fit to the error is removed.

    A control informs only on the error that the other controls do not fit by chance. Projecting on
    vectors scaled by c leaves (1 - c²)² of their fit, which is 1 / q for c² = 1 - q^(-1/2).
    """
    control_count = basis.shape[1] - first_control
    if control_count <= 1:
        return basis[:, :first_control]
    controls = basis[:, first_control:] * np.sqrt(1 - control_count**-0.5)
    return np.hstack([basis[:, :first_control], controls])

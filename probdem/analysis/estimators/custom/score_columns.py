"""Checks that a model function uses the scores only in the terms that were calibrated.

A function can compute any column from a score, such as a transition dummy or a lag. Calibrating the
score does not correct such a column, so the fit would be uncorrected.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from probdem.analysis.calibration import build_refusal
from probdem.analysis.estimators.custom.labels import find_columns
from probdem.analysis.estimators.custom.matched_calibration import MatchedCalibration
from probdem.analysis.estimators.custom.model_function import ScoreColumns
from probdem.analysis.estimators.custom.outputs import ModelOutput
from probdem.errors import EstimationError
from probdem.messages import format_function, format_list, select_message

EQUIVARIANCE_FIT_COUNT = 2
_COLUMN_TOLERANCE = 1e-6  # relative to a column's standard deviation
_ESTIMATE_TOLERANCE = 0.005  # relative to an estimate's change when a draw replaces the scores
_OPTIMIZER_TOLERANCE = 1e-4  # relative to an estimate


@dataclass(frozen=True, eq=False)
class AlignedMatrix:
    """A function's model matrix X on the n calibrated rows, where X = D A in the score columns.

    D is the calibration's design matrix, evaluated at the calibrated scores.
    """

    model_indices: np.ndarray  # (n,): each calibrated row's index among the model's rows
    values: np.ndarray  # X, (n, params)
    loadings: np.ndarray  # A, (design columns, params); zero where a column is free of the scores


def align_model_matrix(
    matched: MatchedCalibration, output: ModelOutput, probe: ModelOutput, input_rows: np.ndarray
) -> AlignedMatrix | None:
    """Express each column that differs in `probe`, a fit on other scores, in the calibrated terms.

    Returns None if the model does not report its matrix and rows.
    """
    metadata, probe_metadata = output.metadata, probe.metadata
    assert metadata
    assert probe_metadata
    matrix, probe_matrix = metadata.model_matrix, probe_metadata.model_matrix
    if metadata.used_rows is None or matrix is None or probe_matrix is None:
        return None
    names, score_names = output.params.index, list(matched.score_indices)
    if not names.equals(probe.params.index):
        differing = names.symmetric_difference(probe.params.index)
        raise build_derived_column_error(format_list(differing), score_names)
    if probe_metadata.used_rows is None:
        return None
    order, probe_order = np.argsort(metadata.used_rows), np.argsort(probe_metadata.used_rows)
    outcomes = metadata.outcome, probe_metadata.outcome
    if outcomes[0] is not None and outcomes[1] is not None:
        outcome, probe_outcome = outcomes[0][order], outcomes[1][probe_order]
        if _exceeds_tolerance(outcome - probe_outcome, outcome):
            raise build_derived_column_error("The outcome", score_names)
    is_latent = _exceeds_tolerance(matrix[order] - probe_matrix[probe_order], matrix)

    design = matched.model.design
    model_indices = order[np.searchsorted(input_rows[metadata.used_rows][order], design.rows)]
    values = matrix[model_indices]
    plug_in = design.build_matrix(matched.plug_in_values)
    centered, targets = (m - m.mean(axis=0) for m in (plug_in, values[:, is_latent]))
    scales = np.abs(plug_in).max(axis=0)[:, None]
    loadings = np.zeros((plug_in.shape[1], len(names)))
    loadings[:, is_latent] = np.linalg.lstsq(centered / scales.T, targets)[0] / scales
    is_derived = _exceeds_tolerance(targets - centered @ loadings[:, is_latent], targets)
    if is_derived.any():
        raise build_derived_column_error(format_list(names[is_latent][is_derived]), score_names)
    return AlignedMatrix(model_indices, values, loadings)


def _exceeds_tolerance(differences: np.ndarray, columns: np.ndarray) -> np.ndarray:
    thresholds = _COLUMN_TOLERANCE * columns.std(axis=0)
    return np.asarray(np.abs(differences).max(axis=0, initial=0) > thresholds)


def check_equivariance(
    output: ModelOutput,
    probe_params: np.ndarray,
    scores: ScoreColumns,
    refit: Callable[[ScoreColumns], np.ndarray],
) -> None:
    """Require that a model without a model matrix responds to the scores as to linear terms.

    Halving a linear term doubles its slope, and halving a square quadruples it. A standardized
    slope or an odds ratio does not double, but is unchanged when the scores are shifted.
    """
    params = output.params.to_numpy()
    probe_changes = np.abs(probe_params - params)
    tolerance = _ESTIMATE_TOLERANCE * probe_changes
    halved = refit({name: values / 2 for name, values in scores.items()})
    shifted = refit({name: values + np.nanstd(values) / 2 for name, values in scores.items()})
    is_unchanged, is_doubled, is_quadrupled = (
        np.isclose(halved, factor * params, _OPTIMIZER_TOLERANCE, tolerance) for factor in (1, 2, 4)
    )
    names = output.params.index
    is_product = np.array([len(find_columns(str(name), scores)) > 1 for name in names])
    is_square = is_quadrupled & ~is_unchanged & ~is_product
    is_homogeneous = (is_unchanged | is_doubled | is_quadrupled).all() and not is_unchanged.all()
    if is_square.any() or not (is_homogeneous or (np.abs(shifted - params) < tolerance).any()):
        raise build_derived_column_error("A term of the model", list(scores))


def build_derived_column_error(column: str, score_names: list[str]) -> EstimationError:
    derive = select_message(
        "Draws.derive_transition() or Draws.transform_series()",
        r="pd_derive_transition() or pd_transform_series()",
    )
    return build_refusal(
        f"{column} is computed from {format_list(score_names)} inside the function, so calibrating "
        f"the score does not correct it. Compute it within each draw, with {derive}; then pass the "
        f"result to {format_function('attach')} and name it on the left of calibrate. A smooth "
        "term, such as a square, can be written in the model's formula.",
        code="derived_column",
    )

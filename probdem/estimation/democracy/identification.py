"""Checks that a model's coefficients are identified."""

import numpy as np

from probdem.errors import EstimationError
from probdem.estimation.democracy.model import Model

_DIFFERENCE_STEP = 1e-5
_MIN_SINGULAR_VALUE_RATIO = 1e-7  # above the error of the central differences
_MIN_REPORTED_WEIGHT = 0.25  # of a term in a direction, relative to the largest


def require_identified(model: Model) -> None:
    """Raise unless outcomes vary, the equations are distinct, and the rank condition holds."""
    kinds = model.elections["kind"]
    if kinds.eq("transfer").nunique() <= 1:
        raise _build_error(model, "all elections have the same outcome.")
    is_anchor = kinds.isin(["fair win", "manipulated"]).to_numpy()
    voter_terms, leader_terms = (
        set(model.design.index[model.design.get_equation_mask(name)].get_level_values("term"))
        for name in ("voter_step_down", "leader")
    )
    has_conduct = model.specification.warnings or model.specification.uses_vdem
    if voter_terms == leader_terms and not (is_anchor.any() or has_conduct):
        raise _build_error(
            model,
            "without anchors, and with the same terms in voter_step_down and leader, the two "
            "equations are interchangeable. Add anchors, or a term to one equation.",
        )
    jacobian = _compute_jacobian(model, is_anchor)
    _, singular_values, directions = np.linalg.svd(jacobian, full_matrices=False)
    if singular_values[-1] < _MIN_SINGULAR_VALUE_RATIO * singular_values[0]:
        raise _build_error(
            model,
            "the likelihood is constant along a combination of "
            f"{format_dominant_terms(model, directions[-1])}. Drop one of them, or add a term "
            "that varies.",
        )


def _compute_jacobian(model: Model, is_anchor: np.ndarray) -> np.ndarray:
    """Return the derivatives of the observable probabilities, up to scale, at a random point.

    The rows are each election's P(transfer), then each anchor's P(lose), and the columns are the
    free coefficients. Rothenberg's condition for local identification is full column rank.
    """
    rng, coefficient_count = np.random.default_rng(0), len(model.design.index)
    point = rng.normal(0, 0.2, coefficient_count)
    path_sd = 1.0 if model.specification.path else 0.0
    path_utility = rng.normal(0, path_sd, (len(model.elections), 1))
    steps = _DIFFERENCE_STEP * np.eye(coefficient_count)[model.free_mask]
    p_lose, p_step_down = model.predict_probabilities(
        model.elections, np.vstack([point + steps, point - steps]), path_utility
    )
    forward, backward = np.hsplit(np.vstack([p_lose * p_step_down, p_lose[is_anchor]]), 2)
    return forward - backward


def _build_error(model: Model, cause: str) -> EstimationError:
    message = f"{model.specification.name} is not identified: {cause}"
    return EstimationError(message, code="not_identified")


def format_dominant_terms(model: Model, direction: np.ndarray) -> str:
    """List the terms with the largest weights in a (free coefficients,) `direction`."""
    is_dominant = np.abs(direction) > _MIN_REPORTED_WEIGHT * np.abs(direction).max()
    labels = model.design.index[model.free_mask][is_dominant]
    return ", ".join(f"{term} in {equation}" for equation, term in labels)

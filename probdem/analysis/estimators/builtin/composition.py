"""A fit on each draw, pooled by Rubin's rules."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from probdem.analysis.covariance.sandwich import compute_solution_covariance, get_diagonal
from probdem.analysis.estimators.builtin.factor_levels import SingleFit, add_factor_levels
from probdem.analysis.estimators.builtin.glm_batches import GlmBatchSolver
from probdem.analysis.estimators.builtin.linear_batches import Batch, LinearBatchSolver
from probdem.analysis.estimators.builtin.posterior_mean import build_sandwich_leverage
from probdem.analysis.estimators.estimates import Estimates, pool_estimates
from probdem.analysis.model import Model
from probdem.analysis.panel.scores import iter_draw_blocks
from probdem.analysis.solvers import Solution
from probdem.concurrency import map_blocks
from probdem.draws.thinning import select_draw_indices
from probdem.errors import EstimationError
from probdem.messages import format_draw

_LEVEL_DRAW_COUNT = 8  # a factor level's sampling variance barely changes between draws


def fit_composition(model: Model) -> Estimates:
    design, problem = model.design, model.problem
    mean_fit = problem.solve(design.means)
    params, levels, variances, within = [], [], [], None
    for batch in _iter_batches(model, mean_fit):
        params.append(batch.params)
        levels.append(batch.levels)
        variances.append(get_diagonal(batch.covariance.matrix).copy())
        contribution = batch.covariance.map(lambda stack: stack.sum(axis=0) / design.n_draws)
        within = contribution if within is None else within + contribution
    assert within
    std_errors = np.sqrt(np.vstack(variances))
    pooled = pool_estimates(np.vstack(params), std_errors, within, model.dependence.df)
    pooled = replace(pooled, compute_max_df=build_sandwich_leverage(model, mean_fit).compute_df)
    if problem.level_solver is None:
        return pooled
    draws = select_draw_indices(design.n_draws, min(_LEVEL_DRAW_COUNT, design.n_draws))
    fits = [fit for draw in draws for fit in _iter_fits(model, mean_fit, slice(draw, draw + 1))]
    return add_factor_levels(model, pooled, fits, per_draw=np.vstack(levels))


def _iter_batches(model: Model, mean_fit: Solution) -> Iterator[Batch]:
    """Yield the fits in order of draw, from a batch solver where one applies."""
    design, problem = model.design, model.problem
    if problem.family.is_linear and not design.instruments:
        yield from LinearBatchSolver(model).iter_batches()
        return
    blocks = list(iter_draw_blocks(2 * len(design.rows), design.n_draws))
    batches: list[Batch | None] = [None] * len(blocks)
    if (
        not problem.family.is_linear
        and design.outcome_term is None
        and problem.absorber.fixed_effects.supports_batching
    ):
        solver = GlmBatchSolver(model, mean_fit)
        batches = list(map_blocks(solver.solve_batch, blocks, len(design.rows)))
    for draws, batch in zip(blocks, batches, strict=True):
        if batch:
            yield batch
            continue
        for values, solution in _iter_fits(model, mean_fit, draws):
            covariance = compute_solution_covariance(solution, model.dependence)
            yield Batch(
                solution.params[None],
                covariance.map(lambda matrix: matrix[None]),
                problem.compute_level_params(values, solution)[None],
            )


def _iter_fits(model: Model, mean_fit: Solution, draws: slice) -> Iterator[SingleFit]:
    """Fit each of `draws` with the general solver, starting from the fit on the means."""
    design, problem = model.design, model.problem
    effects = mean_fit.linear_predictor - design.build_matrix(design.means) @ mean_fit.params
    block = [term.get_draws(slice(None), draws).T.copy() for term in design.terms]
    for draw, values in enumerate(zip(*block, strict=True), draws.start):
        linear_predictor = effects + design.build_matrix(values) @ mean_fit.params
        start = replace(mean_fit, linear_predictor=linear_predictor)
        try:
            _validate_latent_outcome(model, values)
            yield values, problem.solve(values, start)
        except EstimationError as error:
            message = f"The fit to {format_draw(draw)} failed. {error}"
            raise EstimationError(message, code=error.code) from error


def _validate_latent_outcome(model: Model, values: tuple[np.ndarray, ...]) -> None:
    if (index := model.design.outcome_term) is None:
        return
    spec = model.problem.family.spec
    if values[index].min() < spec.minimum or values[index].max() > spec.maximum:
        raise EstimationError(
            f"Its outcome lies outside the range of a {spec.name} model.", code="invalid_outcome"
        )

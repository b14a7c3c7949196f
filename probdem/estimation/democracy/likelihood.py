"""Maximum likelihood and posterior modes, by Stan's optimizer from several starting points."""

import json
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from probdem.errors import EstimationError, InputError
from probdem.estimation.democracy.fit import FittedModel
from probdem.estimation.democracy.identification import format_dominant_terms, require_identified
from probdem.estimation.democracy.model import Model, load_stan_model, order_by_kind

DEFAULT_START_COUNT = 12
_NORMAL_DRAW_COUNT = 2000
# A larger standard error indicates separation: on standardized terms, a coefficient of 5 already
# moves a probability from 0 to 1.
_MAX_STD_ERROR = 100
_MAX_ITERATIONS = 400  # three times what convergence needs; only a separated fit reaches it


@dataclass(frozen=True, eq=False)
class OptimizationResult:
    """The results of several optimizer runs, sorted by decreasing log density."""

    modes: np.ndarray  # (runs, coefficients)
    log_densities: np.ndarray  # (runs,)
    log_lik: np.ndarray  # (evaluation rows,), at `beta`
    hessian: np.ndarray | None  # (coefficients, coefficients), at `beta`

    @property
    def beta(self) -> np.ndarray:
        """The highest local mode."""
        return self.modes[0]


@dataclass(frozen=True, eq=False)
class MaximumLikelihood(FittedModel):
    covariance: np.ndarray  # (coefficients, coefficients)
    log_lik: np.ndarray  # (elections,)
    local_maxima: np.ndarray  # the log-likelihood that each optimizer run reached, decreasing

    def coefficients(self) -> pd.DataFrame:
        """Return the paper's Table 1: estimates, standard errors and two-sided Wald p-values.

        For the design's unscaling matrix A, estimates are A b and their covariance is A V A'.
        """
        unscaling = self.model.design.build_unscaling_matrix()
        estimate = unscaling @ self.estimate
        std_error = np.sqrt(np.diag(unscaling @ self.covariance @ unscaling.T))
        p_value = 2 * ndtr(-np.abs(estimate / std_error))
        return self._build_coefficient_table(
            estimate=estimate, std_error=std_error, p_value=p_value
        )

    def format_local_maxima(self) -> str:
        """List the distinct log-likelihoods that the optimizer reached, to one decimal."""
        return ", ".join(dict.fromkeys(f"{value:.1f}" for value in self.local_maxima))


def maximum_likelihood(
    model: Model, *, starts: int = DEFAULT_START_COUNT, seed: int = 1
) -> MaximumLikelihood:
    """Fit `model` as in the paper's Table 1, with the covariance (-Hessian)^-1.

    Raises an EstimationError if the model is not identified or has separation.
    """
    require_identified(model)
    result = find_modes(
        model,
        use_priors=False,
        starts=starts,
        seed=seed,
        evaluation_rows=model.elections,
        compute_hessian=True,
    )
    assert result.hessian is not None
    information = -np.nan_to_num(result.hessian[np.ix_(model.free_mask, model.free_mask)])
    eigenvalues, eigenvectors = np.linalg.eigh(information)
    if eigenvalues[0] < _MAX_STD_ERROR**-2:
        raise EstimationError(
            f"{model.specification.name} has separation: some elections are predicted perfectly, "
            "and the likelihood has no maximum in "
            f"{format_dominant_terms(model, eigenvectors[:, 0])}. Drop or coarsen these terms, or "
            "sample the posterior, whose priors bound them.",
            code="separation",
        )
    covariance = np.linalg.inv(-result.hessian)
    draws = np.random.default_rng(seed).multivariate_normal(
        result.beta, covariance, _NORMAL_DRAW_COUNT, method="cholesky"
    )
    return MaximumLikelihood(
        model, result.beta, draws, covariance, result.log_lik, result.log_densities
    )


def find_modes(
    model: Model,
    *,
    use_priors: bool,
    starts: int | np.ndarray = DEFAULT_START_COUNT,
    seed: int = 1,
    evaluation_rows: pd.DataFrame | None = None,
    compute_hessian: bool = False,
) -> OptimizationResult:
    """Maximize the posterior, or the likelihood, from several points: it has several local modes.

    `starts` is a count, or the (runs, coefficients) starting points. `evaluation_rows` are
    elections whose log-likelihood is returned; they do not inform the fit.
    """
    name = model.specification.name
    if model.specification.path or model.specification.uses_detection:
        raise InputError(
            f"{name} has a path or a detection probability, so it can be sampled but not "
            "maximized. Use `probdem estimate democracy` and `probdem paper forecast`, or set "
            "path = false, warnings = [] and detection = false.",
            code="unsupported_model",
        )
    data = model.build_stan_data(use_priors=use_priors, evaluation_rows=evaluation_rows)
    if isinstance(starts, int):
        starts = _generate_starting_points(model, starts, seed, use_priors)
    stan_model = load_stan_model()
    with tempfile.TemporaryDirectory() as directory:
        data_path = Path(directory, "data.json")
        data_path.write_text(json.dumps(data, default=np.ndarray.tolist))  # faster than cmdstanpy
        output_directories = [Path(directory, str(index)) for index in range(len(starts))]
        run_optimizer = partial(_run_optimizer, stan_model, data_path)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            attempts = list(pool.map(run_optimizer, starts, output_directories))
        runs = [run for run in attempts if run is not None]
        if not runs:
            raise EstimationError(
                f"The optimizer failed from all {len(starts)} starting points of {name}.",
                code="not_converged",
            )
        runs.sort(key=lambda run: -run.optimized_params_np[0])  # the first column is lp__
        log_lik = np.empty(0 if evaluation_rows is None else len(evaluation_rows))
        if evaluation_rows is not None:
            log_lik[order_by_kind(evaluation_rows)[0]] = runs[0].stan_variable("log_lik")
        return OptimizationResult(
            modes=np.array([run.stan_variable("beta") for run in runs]),
            log_densities=np.array([run.optimized_params_np[0] for run in runs]),
            log_lik=log_lik,
            hessian=_compute_hessian(stan_model, data_path, runs[0]) if compute_hessian else None,
        )


def _generate_starting_points(model: Model, count: int, seed: int, use_priors: bool) -> np.ndarray:
    """Return (count, coefficients) points that vary most in the voter's utility of manipulation.

    The local modes differ most in that equation. Odd rows have dispersed coefficients in it, and
    even rows a range of intercepts.
    """
    rng = np.random.default_rng(seed)
    manipulation_mask = model.design.get_equation_mask("voter_manipulation")
    points = rng.normal(0, 0.3, (count, len(manipulation_mask)))
    # Without priors, a distant start can cost seconds of line search in the tails.
    points[1::2, manipulation_mask] *= 10 if use_priors else 4
    intercept_indices = np.flatnonzero(model.design.index.get_level_values("term") == "Intercept")
    intercepts = np.linspace(6, -4, len(points[::2]))
    points[::2, intercept_indices] = np.column_stack(
        [intercepts, -intercepts / 5, np.full_like(intercepts, 1.5)]
    )
    points[-1] = 0  # a run from a distant point can follow a ridge that has no maximum
    return points


def _run_optimizer(
    stan_model: Any, data_path: Path, start: np.ndarray, output_directory: Path
) -> Any:
    """Run L-BFGS from `start`, and return cmdstanpy's result, or None if the run fails."""
    try:
        return stan_model.optimize(
            str(data_path),
            inits={"beta": start},
            history_size=30,
            algorithm="lbfgs",
            seed=1,
            iter=_MAX_ITERATIONS,
            tol_rel_grad=1e4,
            sig_figs=15,
            refresh=_MAX_ITERATIONS,
            output_dir=output_directory,
            require_converged=False,
        )
    except RuntimeError:
        return None


def _compute_hessian(stan_model: Any, data_path: Path, optimizer_run: Any) -> np.ndarray:
    """Return the log density's Hessian at a mode, from the diagnostics of Stan's Laplace method."""
    output_directory = data_path.with_name("hessian")
    stan_model.laplace_sample(
        str(data_path),
        mode=optimizer_run,
        draws=1,
        jacobian=False,
        save_diagnostics=True,
        output_dir=output_directory,
        sig_figs=15,
    )
    (diagnostics_path,) = output_directory.glob("*diagnostic*.json")
    return np.array(json.loads(diagnostics_path.read_text())["Hessian"], dtype=float)

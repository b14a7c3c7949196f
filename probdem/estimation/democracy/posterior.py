"""Samples the posterior of the coefficients, and of the path if the model has one."""

import os
import sys
import tempfile
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit

from probdem.estimation import convergence
from probdem.estimation.democracy import game, metropolis
from probdem.estimation.democracy.fit import FittedModel
from probdem.estimation.democracy.identification import require_identified
from probdem.estimation.democracy.likelihood import find_modes
from probdem.estimation.democracy.model import Model, load_stan_model
from probdem.estimation.democracy.path import WARNING_PARAMETERS, PathDraws, format_node

CHAIN_COUNT = 4
_MODE_SEARCH_START_COUNT = 32
# A local mode with under 1/100 of the largest mode's mass gets no chain.
_MAX_LOG_MASS_DIFFERENCE = np.log(100)
_INITIAL_LOGIT_PERSISTENCE = (1.0, 5.0)  # persistences from 0.73 to 0.993
# The equation and term of each scalar parameter. One whose Stan name starts with "logit_" is
# reported as a probability, under the rest of that name.
_SCALAR_LABELS = {
    "detection": {
        "logit_detection": "probability",
        "logit_false_report_ratio": "false report ratio",
    },
    "path": {"path_sd": "sd", "logit_persistence": "persistence"},
    "voter_path": {"voter_slope": "slope"},
    "vdem": {
        "vdem_intercept": "intercept",
        "vdem_loading": "loading",
        "vdem_error_sd": "error sd",
        "logit_vdem_persistence": "error persistence",
        "vdem_noise_sd": "noise sd",
    },
    "nelda": {"nelda_error_sd": "error sd", "logit_nelda_persistence": "error persistence"},
}

# A Stan variable's name -> its (iterations, chains, elements) draws.
type Traces = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Posterior(FittedModel):
    """`sampler_settings` has Stan's settings, and under "metropolis" those of the Metropolis
    sampler if the draws are from it. `scalars` has the (draws,) values of each scalar parameter."""

    diagnostics: pd.DataFrame
    path: PathDraws | None = None
    sampler_settings: dict[str, Any] = field(default_factory=dict)
    scalars: dict[str, np.ndarray] = field(default_factory=dict)

    def select_draws(self, indices: np.ndarray) -> Self:
        """Return the fit with only the draws at `indices`."""
        path = self.path
        if path is not None:
            names = ("sd", "persistence", *WARNING_PARAMETERS)
            parameters = {name: getattr(path, name)[indices] for name in names}
            path = replace(path, values=path.values[:, indices], **parameters)
        scalars = {name: values[indices] for name, values in self.scalars.items()}
        return replace(self, draws=self.draws[indices], path=path, scalars=scalars)

    def compute_detection_rates(self, elections: pd.DataFrame) -> game.DetectionRates | None:
        if not self.model.specification.uses_detection:
            return None
        detected = self.scalars["detection"]
        false_report = detected * self.scalars["false_report_ratio"]
        is_verified = elections[["verified"]].to_numpy(bool)
        return np.where(is_verified, 1.0, detected), np.where(is_verified, 0.0, false_report)

    def compute_path_utility(self, rows: pd.DataFrame) -> np.ndarray | float:
        return 0.0 if self.path is None else self.path.sd * self.path.sample_values(rows)

    def compute_voter_shift(self, path_utility: np.ndarray | float) -> np.ndarray | float:
        if "voter_slope" not in self.scalars:
            return 0.0
        return self.scalars["voter_slope"] / self.scalars["path_sd"] * path_utility

    def compute_latent_utility(self, rows: pd.DataFrame) -> np.ndarray:
        """Return (leader's utility - intercept) / path sd, (rows, draws): what sources measure."""
        assert self.path is not None
        return (self.compute_leader_utility(rows) - self.leader_intercept) / self.path.sd

    @property
    def leader_intercept(self) -> np.ndarray:
        return self.draws[:, self.model.design.get_equation_mask("leader")][:, 0]

    def coefficients(self) -> pd.DataFrame:
        """Return each parameter's posterior mean, sd and 90% interval, for unstandardized terms."""
        unscaled_draws = self.draws @ self.model.design.build_unscaling_matrix().T
        table = self._build_coefficient_table(**_summarize_draws(unscaled_draws))
        parameters = {
            label: self.scalars[name.removeprefix("logit_")]
            for name, label in _label_scalars(self.model).items()
        }
        if not parameters:
            return table
        for column, warning in enumerate(self.model.specification.warnings):
            for name in WARNING_PARAMETERS:
                parameters[warning, name] = getattr(self.path, name)[:, column]
        index = pd.MultiIndex.from_tuples(list(parameters), names=["equation", "term"])
        summary = _summarize_draws(np.column_stack(list(parameters.values())))
        return pd.concat([table, pd.DataFrame(summary, index).reset_index()], ignore_index=True)


def _summarize_draws(draws: np.ndarray) -> dict[str, np.ndarray]:
    q05, q95 = np.quantile(draws, [0.05, 0.95], axis=0)
    return {"mean": draws.mean(axis=0), "sd": draws.std(axis=0, ddof=1), "q05": q05, "q95": q95}


def select_spanning_indices(draw_count: int, count: int) -> np.ndarray:
    """Return `count` evenly spaced indices of `draw_count` draws, from the first to the last.

    `draws.thinning.select_draw_indices` stops short of the last draw, so it would not reproduce
    the released estimates.
    """
    return np.linspace(0, draw_count - 1, count).astype(int)


def sample_posterior(
    model: Model, *, seed: int = 1, quick: bool = False, chains: int | None = None
) -> Posterior:
    """Run Stan's chains from dispersed starts, and thin them to the specification's `draws`.

    The paper's likelihood has several local modes. If a full run of it fails the convergence checks
    and has no divergences, the Metropolis sampler continues the chains.
    """
    require_identified(model)
    settings = _select_stan_settings(model, quick)
    settings["chains"] = chains or settings["chains"]
    traces, divergence_count = _run_stan(model, settings, seed, quick)
    diagnostics = _compute_diagnostics(model, traces, divergence_count)
    can_use_metropolis = not (quick or _label_scalars(model) or divergence_count)
    if can_use_metropolis and convergence.list_failures(diagnostics):
        print("Stan's chains mix slowly; continuing with Metropolis steps...", file=sys.stderr)
        beta = metropolis.sample_metropolis(model.compute_log_density, traces["beta"], seed)
        traces = {"beta": beta}
        diagnostics = _compute_diagnostics(model, traces, divergence_count)
        settings["metropolis"] = asdict(metropolis.SETTINGS)

    draws = {name: _thin_trace(trace, model.specification.draws) for name, trace in traces.items()}
    scalars = {
        name.removeprefix("logit_"): (expit(draws[name]) if "logit_" in name else draws[name])[:, 0]
        for name in _label_scalars(model)
    }
    if not model.specification.path:
        estimate = traces["beta"].mean(axis=(0, 1))
        return Posterior(model, estimate, draws["beta"], diagnostics, None, settings, scalars)
    path = PathDraws(
        nodes=model.nodes,
        values=draws["path"].T,
        sd=scalars["path_sd"],
        persistence=scalars["persistence"],
        seed=seed,
        **{name: draws[name] for name in WARNING_PARAMETERS},
    )
    beta = draws["beta"]
    # Stan's slopes for the leader are in units of the path's sd.
    beta[:, np.flatnonzero(model.design.get_equation_mask("leader"))[1:]] *= path.sd[:, None]
    return Posterior(model, beta.mean(axis=0), beta, diagnostics, path, settings, scalars)


def _select_stan_settings(model: Model, quick: bool) -> dict[str, Any]:
    if model.specification.path:
        return {
            "chains": 2 if quick else CHAIN_COUNT,
            "iter_warmup": 150 if quick else 300,
            "iter_sampling": 150 if quick else 1600,
            "adapt_delta": 0.8,
            "metric": "diag_e",  # thousands of nodes make a dense metric too slow
        }
    return {
        "chains": CHAIN_COUNT,
        "iter_warmup": 300 if quick else 1000,
        "iter_sampling": 250 if quick else 1000,
        "adapt_delta": 0.9,
        "metric": "dense_e",
    }


def _run_stan(model: Model, settings: dict[str, Any], seed: int, quick: bool) -> tuple[Traces, int]:
    """Return the traces, and the number of divergent transitions."""
    with tempfile.TemporaryDirectory() as output_directory:
        run = load_stan_model().sample(
            model.build_stan_data(use_priors=True),
            parallel_chains=min(settings["chains"], os.cpu_count() or 1),
            seed=seed,
            show_progress=sys.stderr.isatty() or (model.specification.path and not quick),
            output_dir=output_directory,
            sig_figs=6,
            **_initialize_chains(model, seed, settings["chains"]),
            **settings,
        )
        variable_names = np.array([name.partition("[")[0] for name in run.column_names])
        draws = run.draws()
        traces = {name: draws[:, :, variable_names == name] for name in _label_quantities(model)}
        return traces, int(run.divergences.sum())


def _thin_trace(trace: np.ndarray, max_count: int) -> np.ndarray:
    """Concatenate the chains of a trace, and thin them to at most (max_count, elements)."""
    draws = np.concatenate(trace.transpose(1, 0, 2))
    return draws[select_spanning_indices(len(draws), min(max_count, len(draws)))]


def _label_scalars(model: Model) -> dict[str, tuple[str, str]]:
    """Return the equation and term of each scalar parameter of `model`, by its Stan name."""
    specification = model.specification
    is_present = {
        "detection": specification.uses_detection,
        "path": specification.path,
        "voter_path": specification.path and specification.voter_path,
        "vdem": len(model.rated_records) > 0,
        "nelda": bool(specification.warnings),
    }
    return {
        name: (equation, term)
        for equation, terms in _SCALAR_LABELS.items()
        for name, term in terms.items()
        if is_present[equation]
    }


def _label_quantities(model: Model) -> dict[str, list[str]]:
    """Return the labels of each Stan variable's elements, as the diagnostics show them."""
    labels = {"beta": [f"{equation}: {term}" for equation, term in model.design.index]}
    labels |= {name: [": ".join(label)] for name, label in _label_scalars(model).items()}
    if not model.specification.path:
        return labels
    for name in WARNING_PARAMETERS:
        labels[name] = [f"{warning}: {name}" for warning in model.specification.warnings]
    return labels | {"path": [format_node(node) for node in model.nodes]}


def _compute_diagnostics(model: Model, traces: Traces, divergence_count: int) -> pd.DataFrame:
    """Diagnose the path as a separate fit, so that a large fit's tolerance applies to it alone."""
    name, labels = model.specification.name, _label_quantities(model)
    groups = {name: [variable for variable in labels if variable != "path"]}
    if "path" in labels:
        groups[f"{name} path"] = ["path"]
    tables = [
        convergence.compute_diagnostics(
            fit_name,
            [label for variable in variables for label in labels[variable]],
            np.concatenate([traces[variable] for variable in variables], axis=2),
            divergence_count,
        )
        for fit_name, variables in groups.items()
    ]
    return pd.concat(tables, ignore_index=True)


def _initialize_chains(model: Model, seed: int, chain_count: int) -> dict[str, Any]:
    """Return cmdstanpy's arguments for the initial values and metric."""
    if not model.specification.path:
        if model.specification.uses_detection:
            return {"inits": 2}
        return {"inits": [{"beta": start} for start in _select_starts(model, seed, chain_count)]}
    # Persistences start across their priors' range, and other parameters uniformly in (-2, 2) on
    # their unconstrained scales.
    rng = np.random.default_rng(seed)
    names = [name for name in _label_scalars(model) if name.endswith("persistence")]
    inits = [
        {name: [rng.uniform(*_INITIAL_LOGIT_PERSISTENCE)] for name in names}
        for _ in range(chain_count)
    ]
    # The initial variances save most of the warm-up: the data determine everything but the
    # innovations closely.
    labels = _label_quantities(model)
    parameter_count = sum(len(labels[variable]) for variable in labels if variable != "path")
    innovation_count = len(model.nodes) + len(model.conduct_records) + len(model.rated_records)
    variances = np.repeat([0.1**2, 0.9**2], [parameter_count, innovation_count])
    return {"inits": inits, "inv_metric": variances}


def _select_starts(model: Model, seed: int, chain_count: int) -> np.ndarray:
    """Return (chains, coefficients) points, jittered around the local modes of substantial mass.

    A chain from an arbitrary point can remain in a mode of negligible mass. Assigning chains to the
    substantial modes, largest first, lets R-hat detect slow mixing between them.
    """
    result = find_modes(model, use_priors=True, starts=_MODE_SEARCH_START_COUNT, seed=seed)
    _, distinct_indices = np.unique(-result.log_densities.round(1), return_index=True)
    modes = result.modes[distinct_indices]
    log_masses = np.array([_approximate_log_mass(model, mode) for mode in modes])
    order = np.argsort(-log_masses)
    selected_indices = order[log_masses[order] > log_masses.max() - _MAX_LOG_MASS_DIFFERENCE]
    centers = modes[np.resize(selected_indices, chain_count)]
    return centers + np.random.default_rng(seed).normal(0, 0.3, centers.shape)


def _approximate_log_mass(model: Model, mode: np.ndarray) -> float:
    """Return Laplace's approximation up to a constant: log density - log det(-Hessian) / 2."""
    result = find_modes(model, use_priors=True, starts=mode[None], compute_hessian=True)
    assert result.hessian is not None
    return float(result.log_densities[0] - np.linalg.slogdet(-result.hessian)[1] / 2)

"""Out-of-sample checks, by refitting on subsets of the elections.

Refits run through joblib. Each has its own seed, so results do not depend on the backend, which
`joblib.parallel_config` selects. The default is threads on all cores.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from probdem import countries
from probdem.errors import InputError, import_extra
from probdem.estimation.democracy import game
from probdem.estimation.democracy.formulas import collapse_whitespace
from probdem.estimation.democracy.inputs import Inputs
from probdem.estimation.democracy.likelihood import DEFAULT_START_COUNT, find_modes
from probdem.estimation.democracy.model import Model, build_model, load_stan_model
from probdem.estimation.democracy.specs import Specification, require_unique_names

_REFIT_START_COUNT = 8


def run_in_parallel[Result](
    function: Callable[..., Result], argument_tuples: Iterable[tuple[Any, ...]]
) -> list[Result]:
    joblib = import_extra("joblib", "estimate")
    load_stan_model()  # compile once, not in every worker
    _, job_count = joblib.parallel.get_active_backend()
    # Threads suffice, since the computation is in Stan's processes.
    parallel = joblib.Parallel(n_jobs=job_count or -1, prefer="threads")
    return list(parallel(joblib.delayed(function)(*arguments) for arguments in argument_tuples))


def _predict_after_refit(
    model: Model, rows: pd.DataFrame, seed: int, start_count: int = DEFAULT_START_COUNT
) -> np.ndarray:
    """Fit `model` by maximum likelihood, and return the step-down probability of each row."""
    beta = find_modes(model, use_priors=False, starts=start_count, seed=seed).beta
    return game.compute_choice_probability(model.design.compute_utility(rows, "leader", beta))


def _compare_predictions(full: np.ndarray, held_out: np.ndarray) -> dict[str, float]:
    return {
        "correlation": np.corrcoef(full, held_out)[0, 1],
        "slope": np.polyfit(held_out, full, 1)[0],
        "mean_full": full.mean(),
        "mean_held_out": held_out.mean(),
    }


def _evaluate_split(model: Model, full: np.ndarray, share: float, seed: int) -> dict[str, float]:
    is_test = np.random.default_rng(seed).permutation(len(full)) < round(share * len(full))
    training_model, test_rows = model.select_elections(~is_test), model.elections[is_test]
    held_out = _predict_after_refit(training_model, test_rows, seed, _REFIT_START_COUNT)
    return _compare_predictions(full[is_test], held_out)


def random_splits(
    model: Model, repeats: int = 200, *, share: float = 0.2, seed: int = 1
) -> pd.DataFrame:
    """Hold out a random `share` of the elections `repeats` times, and return a row per split.

    A row compares their step-down probabilities from the full maximum-likelihood fit with those
    from a fit to the other elections. `slope` is from regressing the former on the latter.
    """
    full = _predict_after_refit(model, model.elections, seed)
    seeds = np.random.SeedSequence(seed).generate_state(repeats).tolist()
    tasks = ((model, full, share, split_seed) for split_seed in seeds)
    return pd.DataFrame(run_in_parallel(_evaluate_split, tasks))


def split_at(
    model: Model, year: int = 1990, *, seed: int = 1
) -> tuple[dict[str, float], pd.DataFrame]:
    """Predict the elections from `year` onwards by a fit to the earlier ones.

    Returns the comparison of `random_splits`, and each election's two predictions.
    """
    is_test = model.elections["year"] >= year
    if is_test.all() or not is_test.any():
        raise InputError(
            f"The sample must have elections both before and from year = {year}.", code="no_rows"
        )
    rows = model.elections[is_test]
    full = _predict_after_refit(model, rows, seed)
    held_out = _predict_after_refit(model.select_elections(~is_test), rows, seed)
    predictions = rows[["id", "cow", "year"]].assign(full=full, held_out=held_out)
    return _compare_predictions(full, held_out), predictions


def _evaluate_fold(
    model: Model, elections: pd.DataFrame, test_states: np.ndarray, seed: int
) -> pd.Series:
    """Fit `model` without `test_states`, and return the log-likelihood of their `elections`."""
    is_training = ~np.isin(countries.to_lineage_codes(model.elections["cow"]), test_states)
    rows = elections[np.isin(countries.to_lineage_codes(elections["cow"]), test_states)]
    training_model = model.select_elections(is_training)
    result = find_modes(training_model, use_priors=True, seed=seed, evaluation_rows=rows)
    return pd.Series(result.log_lik, index=rows["id"])


def compute_difference_std_error(
    log_lik: pd.DataFrame, reference_name: Hashable, clusters: pd.Series
) -> pd.Series:
    """Return the clustered standard error of each model's total difference from the reference.

    `log_lik` is (observations, models). The result is sqrt(G) * the sd of the G clusters' sums.
    """
    cluster_sums = log_lik.sub(log_lik[reference_name], axis=0).groupby(clusters).sum()
    return cluster_sums.std() * np.sqrt(len(cluster_sums))


def compare_specifications(
    candidates: Sequence[Specification], inputs: Inputs, *, folds: int = 10, seed: int = 1
) -> pd.DataFrame:
    """Rank `candidates`, best first, by the log-likelihood of transfers in held-out states.

    Each is fitted on its own sample and anchors, at its posterior mode. All predict the same
    elections, over the years that any of them spans, and anchors are ignored in the evaluation.
    `behind_best` is the difference from the best, and `std_error` its standard error by state.
    """
    require_unique_names([candidate.name for candidate in candidates])
    first_years, last_years = zip(*(candidate.sample for candidate in candidates), strict=True)
    span = (min(first_years), max(last_years))
    states = np.unique(countries.to_lineage_codes(inputs.elections["cow"]))
    fold_states = np.array_split(np.random.default_rng(seed).permutation(states), folds)
    columns = {}
    for candidate in candidates:
        rows = build_model(candidate.replace(sample=span), inputs).elections
        rows["kind"] = rows["kind"].where(rows["kind"] == "transfer", "stayed")
        model = build_model(candidate, inputs)
        tasks = ((model, rows, test_states, seed) for test_states in fold_states)
        columns[candidate.name] = pd.concat(run_in_parallel(_evaluate_fold, tasks))
    log_lik = pd.DataFrame(columns).dropna()
    totals = log_lik.sum()
    clusters = inputs.elections.set_index("id")["cow"].reindex(log_lik.index)
    table = pd.DataFrame(
        {
            "leader": {spec.name: collapse_whitespace(spec.leader) for spec in candidates},
            "elections": len(log_lik),
            "log_likelihood": totals,
            "behind_best": totals.max() - totals,
            "std_error": compute_difference_std_error(log_lik, totals.idxmax(), clusters),
        }
    )
    return table.sort_values("behind_best").rename_axis("specification").reset_index()

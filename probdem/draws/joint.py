"""Groups measures whose draws are joint, which a regression must correct together."""

from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np

from probdem.draws.measure import Draws
from probdem.draws.thinning import select_draw_indices

type Posterior = frozenset[Draws]

# Undeclared joint draws are inferred only from a correlation that is both large and significant.
_MIN_JOINT_CORRELATION = 0.15
_MIN_JOINT_Z_SCORE = 5
# Subsample sizes, which bound the cost of testing each pair.
_MAX_COMPARED_ROWS, _MAX_COMPARED_DRAWS = 500, 200


def group_by_posterior(groups: Iterable[Sequence[Draws]]) -> dict[Draws, Posterior]:
    """Map each measure to the set of measures whose draws are joint with its own.

    The measures within one of `groups` are joint by construction, because one function combines
    them draw by draw. Groups are merged if two measures share a fit or have correlated errors.
    """
    posteriors: dict[Draws, Posterior] = {}

    def merge_posteriors(measures: Sequence[Draws]) -> None:
        merged = frozenset(measures).union(*(posteriors.get(measure, ()) for measure in measures))
        # Inserting `measures` first keeps the keys in a deterministic order.
        posteriors.update(dict.fromkeys([*measures, *merged], merged))

    for group in groups:
        merge_posteriors(group)
    for first, second in combinations(list(posteriors), 2):
        if (
            second not in posteriors[first]
            and first.error == second.error
            and (_has_common_fit(first, second) or _has_correlated_errors(first, second))
        ):
            merge_posteriors([first, second])
    return posteriors


def _has_common_fit(first: Draws, second: Draws) -> bool:
    """Fits of the same name in different releases are distinct."""
    origins = [measure.origin for measure in (first, second) if measure.origin]
    releases = {(origin.package, origin.version) for origin in origins}
    return len(releases) <= 1 and not set(first.posterior).isdisjoint(second.posterior)


def _has_correlated_errors(first: Draws, second: Draws) -> bool:
    """Test the correlation of two measures' errors over a subsample of their common keys.

    With A and B the row-centered draws (rows, draws), the correlation is <A, B> / (|A| |B|). Its
    z-score is that of the mean of the per-draw inner products A[:, d] . B[:, d].
    """
    common_rows = first.keys.reset_index(names="first_row").merge(
        second.keys.reset_index(names="second_row"),
        on=list(first.keys.columns.intersection(second.keys.columns)),
        sort=True,
    )
    if common_rows.empty:
        return False
    sample = common_rows.iloc[np.unique(select_draw_indices(len(common_rows), _MAX_COMPARED_ROWS))]
    n_draws = min(first.n_draws, second.n_draws, _MAX_COMPARED_DRAWS)
    first_errors = first.values[sample["first_row"], :n_draws]
    second_errors = second.values[sample["second_row"], :n_draws]
    first_errors -= first_errors.mean(axis=1, keepdims=True)
    second_errors -= second_errors.mean(axis=1, keepdims=True)
    products = np.einsum("ij,ij->j", first_errors, second_errors)
    std_error = products.std() / np.sqrt(n_draws)
    max_mean_product = np.linalg.norm(first_errors) * np.linalg.norm(second_errors) / n_draws
    threshold = max(_MIN_JOINT_Z_SCORE * std_error, _MIN_JOINT_CORRELATION * max_mean_product)
    return bool(abs(products.mean()) > threshold)

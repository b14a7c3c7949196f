"""`Draws.from_posterior`."""

from collections.abc import Callable, Sequence
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from probdem.draws.metadata import ErrorKind
from probdem.draws.sampler_output.alignment import align_keys
from probdem.draws.sampler_output.variable import Variable, read_variable
from probdem.errors import AnalysisWarning, InputError, emit_warning

# A screen for chains in different modes, such as opposite signs of the score. It is looser than
# the usual 1.01, which short or thinned chains exceed by chance.
_MAX_RHAT = 1.1
_MAX_UNMIXED_FRACTION = 0.01
_MIN_CHAIN_LENGTH = 40  # below this, R-hat exceeds the limit by chance


class PosteriorConstructorMixin:
    @classmethod
    def from_posterior(
        cls,
        name: str,
        keys: pd.DataFrame,
        posterior: Any,
        *,
        variable: str | None = None,
        error: ErrorKind,
        index: str | Sequence[str] | None = None,
        fit_name: str | None = None,
        **options: Any,
    ) -> Self:
        """A measure from one variable of your own fitted model.

        All draws after warm-up are kept, chain by chain. Divergent transitions, or chains that
        have not mixed, cause a warning.

        Args:
            name: The measure's name in formulas.
            keys: As in `Draws`. For a vector, a row per element, in the elements' order.
            posterior: A cmdstanpy fit; CmdStan's CSV files, as paths, a pattern or a directory; an
                ArviZ object; or a table with a row per draw and columns such as theta[1].
            variable: The variable that holds the scores; by default, `name`.
            error: As in `Draws`.
            index: The columns of `keys` that hold each row's index into the variable, one per
                dimension: Stan's one-based indices, or ArviZ's coordinates. A matrix requires it,
                unless its dimensions are named like columns of `keys`. Other elements are dropped.
            fit_name: A name for the fit. Measures that share one are treated as joint draws.
            **options: Other arguments of `Draws`, such as `system`, `inputs` and `date`.

        Returns:
            A measure to attach or publish like any other.

        Examples:
            >>> import pandas as pd
            >>> from probdem import Draws
            >>> keys = pd.DataFrame({"cow": [2, 20], "year": 2000})
            >>> posterior = pd.DataFrame({"theta[1]": [0.1, 0.3, 0.2], "theta[2]": [1.2, 1.1, 0.9]})
            >>> Draws.from_posterior("capacity", keys, posterior, variable="theta", error="row")
            <Draws capacity: 2 rows x 3 draws, 2000-2000, row error>
        """
        if not isinstance(keys, pd.DataFrame):
            raise InputError(
                f"keys must be a pandas table; got {type(keys).__name__}.", code="invalid_key"
            )
        samples = read_variable(posterior, name if variable is None else variable)
        keys, values = align_keys(samples, keys, [index] if isinstance(index, str) else index)
        construct = cast(Callable[..., Any], cls)
        measure = construct(name, keys, values, error=error, posterior=fit_name, **options)
        _warn_if_not_converged(samples, measure.values)
        return measure


def _warn_if_not_converged(variable: Variable, values: np.ndarray) -> None:
    problems = []
    if variable.divergence_count:
        problems.append(f"{variable.divergence_count:,} divergent transitions")
    chains = values.reshape(len(values), variable.chain_count, -1)
    if variable.chain_count > 1 and chains.shape[2] >= _MIN_CHAIN_LENGTH:
        unmixed_count = np.count_nonzero(_compute_rhat(chains) > _MAX_RHAT)
        if unmixed_count > _MAX_UNMIXED_FRACTION * len(values):
            problems.append(
                f"an R-hat above {_MAX_RHAT} for {unmixed_count:,} of {len(values):,} scores"
            )
    if problems:
        message = (
            f"The fit of {variable.name} has {' and '.join(problems)}, so its draws may not "
            "represent the posterior. Check that the model fixes the score's sign and scale, and "
            "sample again before you use or publish them."
        )
        emit_warning(AnalysisWarning(message, code="poor_convergence"))


def _compute_rhat(chains: np.ndarray) -> np.ndarray:
    """Return Gelman and Rubin's R-hat (rows,) of `chains` (rows, chains, n); NaN if constant.

    With W the mean of the chains' variances and B the variance of their means, it is
    sqrt((n - 1) / n + B / W).
    """
    within, between = chains.var(axis=2, ddof=1).mean(axis=1), chains.mean(axis=2).var(1, ddof=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.sqrt(1 - 1 / chains.shape[2] + between / within)

"""Reads a table of means with their sds or bounds, and validates the options that describe it."""

from functools import partial
from typing import Any

import numpy as np
from scipy import special

from probdem.draws.published.error_model import ERROR_MODEL_KINDS, ErrorModel
from probdem.draws.published.marginals import Marginals, Scale
from probdem.draws.published.panel_index import PanelIndex
from probdem.draws.published.source_table import SortedRows, SourceTable
from probdem.draws.published.summary import PublishedSummary
from probdem.draws.validation import is_number, validate_integer
from probdem.errors import InputError
from probdem.messages import select_message

_MIN_DRAWS, _MAX_DRAWS = 20, 10_000  # bound the Monte Carlo error and the memory use
_MAX_SEED = 2**32 - 1
_MAX_SHARE_OUTSIDE_BOUNDS = 0.25  # not 0, since a skewed row's mean can be outside its interval


def read_marginals(
    table: SourceTable, mean: str, sd: Any, lower: Any, upper: Any, level: Any, scale: Any
) -> tuple[SortedRows, Marginals]:
    """Return the scored rows and their marginals. The arguments are those of `from_summary`."""
    reject_rows = partial(table.reject_rows, code="invalid_summary")
    scale = _parse_scale(scale)
    means = table.read_floats(mean)
    is_usable = table.mask_usable_rows(~np.isnan(means))
    reject_rows(is_usable & np.isinf(means), "a mean of {}", means)
    has_bounds = lower is not None and upper is not None
    if sd is not None and lower is None and upper is None:
        sds = table.read_floats(sd)
        reject_rows(is_usable & np.isnan(sds), "a mean but a missing sd")
        reject_rows(is_usable & (sds < 0), "a negative sd, {}", sds)
    elif sd is None and has_bounds:
        sds = _convert_bounds_to_sds(table, is_usable, means, lower, upper, level)
    else:
        message = (
            f"{table.name} needs either sd, the column of standard deviations, or lower and upper, "
            "the columns of bounds, with their level."
        )
        if sd is None:
            raise InputError(message, code="missing_argument")
        raise InputError(message, code="conflicting_arguments")
    reject_rows(is_usable & np.isinf(sds), "an infinite sd")
    reject_rows(
        is_usable & ((means < scale.minimum) | (means > scale.maximum)),
        f"the mean {{}}, outside the scale from {scale.minimum:g} to {scale.maximum:g}",
        means,
    )
    rows = table.sort_rows(np.flatnonzero(is_usable))
    means, sds = means[rows.positions], sds[rows.positions]
    if not sds.any():
        raise InputError(
            f"{table.name} has an sd of 0 in every row: use it as an ordinary column.",
            code="invalid_summary",
        )
    if np.array_equal(means, sds):
        raise InputError(
            f"{table.name} has the same column as its mean and its sd.", code="invalid_summary"
        )
    return rows, Marginals(means, sds, scale)


def build_summary(
    name: str,
    index: PanelIndex,
    marginals: Marginals,
    kind: Any,
    persistence: Any,
    n_draws: Any,
    seed: Any,
) -> PublishedSummary:
    """Validate the user's options, and reject an error model that the data contradict."""
    if kind is not None and not (isinstance(kind, str) and kind in ERROR_MODEL_KINDS):
        kinds = "; ".join(f"'{option}', {meaning}" for option, meaning in ERROR_MODEL_KINDS.items())
        raise InputError(f"kind must be one of: {kinds}. Got {kind!r}.", code="invalid_argument")
    if persistence is not None and not (is_number(persistence) and 0 <= persistence <= 1):
        raise InputError(
            "persistence is the correlation of a country's errors in consecutive years, and must "
            f"be from 0 to 1; got {persistence!r}.",
            code="invalid_argument",
        )
    if not np.ptp(marginals.mean):
        raise InputError(f"{name} has the same mean in every row.", code="invalid_summary")
    summary = PublishedSummary(
        name,
        index,
        marginals,
        kind,
        None if persistence is None else float(persistence),
        validate_integer("draws", n_draws, _MIN_DRAWS, _MAX_DRAWS),
        validate_integer("seed", seed, 0, _MAX_SEED),
    )
    if summary.kind and summary.persistence is not None:
        error_model = ErrorModel(summary.kind, summary.persistence)
        if not summary.is_possible(error_model):
            min_persistence = summary.persistence_bounds[summary.kind].min_persistence
            raise InputError(
                f"{name} cannot be {error_model}: those errors alone would produce larger annual "
                f"changes than are observed. For this kind, persistence must be at least "
                f"{min_persistence:.3g}. Omit it to cover the whole plausible range.",
                code="implausible_error_model",
            )
    return summary


def _convert_bounds_to_sds(
    table: SourceTable, is_usable: np.ndarray, means: np.ndarray, lower: Any, upper: Any, level: Any
) -> np.ndarray:
    """Return each row's sd under normality: (upper - lower) / (2 Φ⁻¹((1 + level) / 2))."""
    if is_number(lower) or is_number(upper):
        raise InputError(
            "lower and upper must name the columns of each row's interval. Pass the limits of the "
            f"whole scale as {_format_scale_example()}.",
            code="invalid_argument",
        )
    if not is_number(level) or not 0 < level < 1:
        raise InputError(
            f"The bounds of {table.name} need a level between 0 and 1: 0.95 for the 2.5% and "
            f"97.5% quantiles, or 0.68 for one standard deviation; got {level!r}.",
            code="invalid_argument",
        )
    reject_rows = partial(table.reject_rows, code="invalid_summary")
    low, high = table.read_floats(lower), table.read_floats(upper)
    reject_rows(is_usable & np.isnan(low + high), "a mean but a missing bound")
    reject_rows(is_usable & (low > high), "a lower bound, {}, above its upper bound, {}", low, high)
    is_outside = is_usable & ((means < low) | (means > high))
    if is_outside.sum() > _MAX_SHARE_OUTSIDE_BOUNDS * is_usable.sum():
        reject_rows(is_outside, "the mean {}, outside its bounds of {} and {}", means, low, high)
    return np.asarray((high - low) / (2 * special.ndtri((1 + level) / 2)))


def _parse_scale(scale: Any) -> Scale:
    """Parse a (minimum, maximum) pair, in which None or NaN means unbounded."""
    if scale is None:
        return Scale()
    if np.shape(scale) == (2,) and all(bound is None or is_number(bound) for bound in scale):
        minimum, maximum = np.where(np.isnan(np.array(scale, float)), (-np.inf, np.inf), scale)
        if minimum < maximum:
            return Scale(float(minimum), float(maximum))
    raise InputError(
        f"scale must be the minimum and maximum possible value, as in {_format_scale_example()}; "
        f"got {scale!r}.",
        code="invalid_argument",
    )


def _format_scale_example() -> str:
    return select_message("scale=(0, 1)", r="scale = c(0, 1)", cli="scale=0,1")

"""The estimation sample, and the reason that each other row was dropped."""

from collections import Counter
from dataclasses import dataclass
from enum import Enum

import numpy as np

from probdem import columns
from probdem.analysis.formula.variables import Variable
from probdem.analysis.panel import Panel
from probdem.errors import InputError
from probdem.family_specs import FamilySpec


class DropCause(Enum):
    """Each value is a template for a key of `Fit.dropped`."""

    OUTSIDE_SUBSET = "the row is outside {}"
    MISSING = "{} is missing"
    NOT_FINITE = "{} is not finite"
    ZERO_WEIGHT = "the weight is zero"
    SINGLETON = "a fixed effect has one row"
    AT_BOUND = "a fixed effect's outcomes are all {}"
    UNUSED_BY_MODEL = "the function's model leaves the row out"


@dataclass(frozen=True)
class DropReason:
    cause: DropCause
    subject: object = None  # a variable's label, or the outcome's bound

    def __str__(self) -> str:
        return self.cause.value.format(self.subject)


def describe_dropped_rows(dropped: dict[DropReason, int]) -> str:
    return ", ".join(f"{count:,} where {reason}" for reason, count in dropped.items())


class Sample:
    """A mask of the rows in use. Each dropped row is counted under its first reason."""

    def __init__(self, n_rows: int) -> None:
        self.is_used = np.ones(n_rows, bool)
        self.dropped: Counter[DropReason] = Counter()

    def drop_rows(self, mask: np.ndarray, cause: DropCause, subject: object = None) -> None:
        if count := int(np.count_nonzero(mask & self.is_used)):
            self.dropped[DropReason(cause, subject)] += count
            self.is_used &= ~mask

    def get_rows(self) -> np.ndarray:
        if not self.is_used.any():
            raise InputError(
                f"No row remains for the model. Dropped: {describe_dropped_rows(self.dropped)}.",
                code="no_rows",
            )
        return np.flatnonzero(self.is_used)

    def read_weights(self, panel: Panel, name: str | None) -> np.ndarray:
        """Return each panel row's weight, and drop the rows where it is missing or zero."""
        if name is None:
            return np.ones(len(panel.data))
        if not isinstance(name, str) or name in panel.scores:
            raise InputError(
                "weights takes the name of a column of the data that is not a score.",
                code="invalid_argument",
            )
        weights = columns.to_floats(columns.get_column(panel.data, name))
        if (is_invalid := ((weights < 0) | np.isinf(weights)) & self.is_used).any():
            row = int(is_invalid.argmax())
            raise InputError(
                f"Weights must be finite and non-negative, but row {row + 1} of {name} has "
                f"{weights[row]:g}.",
                code="invalid_weights",
            )
        self.drop_rows(np.isnan(weights), DropCause.MISSING, name)
        self.drop_rows(weights == 0, DropCause.ZERO_WEIGHT)
        return weights

    def validate_outcome(self, outcome: Variable, family_spec: FamilySpec) -> None:
        rows = self.get_rows()
        y = outcome.values[rows, 0]
        if y.min() == y.max():
            raise InputError(
                f"The outcome {outcome.label} is {y[0]:g} in all {len(y):,} usable rows.",
                code="invalid_outcome",
            )
        minimum, maximum = family_spec.minimum, family_spec.maximum
        if (is_invalid := (y < minimum) | (y > maximum)).any():
            is_bounded = np.isfinite(maximum)
            rule = f"between {minimum} and {maximum}" if is_bounded else f"at least {minimum}"
            raise InputError(
                f"The outcome of a {family_spec.name} model must be {rule}, but {outcome.label} "
                f"is {y[is_invalid][0]:g} in row {rows[is_invalid][0] + 1}.",
                code="invalid_outcome",
            )

    def drop_perfect_fits(
        self,
        effect_codes: list[np.ndarray],
        factor_codes: list[np.ndarray],
        y: np.ndarray,
        bounds: list[float],
    ) -> None:
        """Repeatedly drop groups that their own intercept fits perfectly, as fixest does.

        These are singletons of a fixed effect, and groups of a fixed effect or large factor whose
        outcomes `y` all equal one of `bounds`. A factor's singleton is retained, as in lm(),
        since its coefficient is finite. All arrays cover the whole panel.
        """
        while True:
            dropped_count = self.dropped.total()
            for index, codes in enumerate([*effect_codes, *factor_codes]):
                if index < len(effect_codes):
                    self.drop_rows(_count_in_group(codes, self.is_used) == 1, DropCause.SINGLETON)
                for bound in bounds:
                    is_constant = _count_in_group(codes, self.is_used & (y != bound)) == 0
                    self.drop_rows(is_constant, DropCause.AT_BOUND, int(bound))
            if self.dropped.total() == dropped_count:
                return


def _count_in_group(codes: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return, for each row, the number of rows in its group where `mask` is true."""
    return np.bincount(codes[mask], minlength=codes.max() + 1)[codes]

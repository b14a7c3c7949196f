"""The arguments of `fit_event_study` that define its model."""

from dataclasses import dataclass
from typing import Any, Self

from pandas.api.types import is_list_like

from probdem.analysis.panel import Panel
from probdem.analysis.panel.attachment import MAX_SHIFT_YEARS
from probdem.draws.validation import validate_integer
from probdem.errors import InputError


@dataclass(frozen=True)
class EventStudySpec:
    outcome: str
    treatment: str
    controls: tuple[str, ...]
    horizons: tuple[int, ...]  # increasing, without `reference`
    reference: int

    @classmethod
    def from_arguments(
        cls, outcome: Any, treatment: Any, controls: Any, horizons: Any, reference: Any
    ) -> Self:
        terms = tuple(_to_list(() if controls is None else controls))
        texts = {"outcome": [outcome], "treatment": [treatment], "controls": terms}
        for parameter, values in texts.items():
            if not all(isinstance(value, str) and "~" not in value for value in values):
                raise InputError(
                    f"{parameter} takes the names of columns, without a ~; got {values[0]!r}.",
                    code="invalid_argument",
                )
        reference = validate_integer("reference", reference, -MAX_SHIFT_YEARS, -1)
        requested = {
            validate_integer("Each of horizons", horizon, -MAX_SHIFT_YEARS, MAX_SHIFT_YEARS)
            for horizon in _to_list(horizons)
        }
        if not (estimated := sorted(requested - {reference})):
            raise InputError(
                f"horizons needs a horizon other than the reference, {reference}.",
                code="invalid_argument",
            )
        return cls(outcome, treatment, terms, tuple(estimated), reference)

    @property
    def terms(self) -> list[str]:
        """The coefficients' names: lead2 for horizon -2, and lag0 for the transition's year."""
        return [f"lead{-h}" if h < 0 else f"lag{h}" for h in self.horizons]

    def format_formula(self, panel: Panel) -> str:
        """Return the two-way fixed-effects formula that has this model's rows and controls."""

        def quote_column(text: Any) -> str:
            return f"`{text}`" if text in panel.data and not str(text).isidentifier() else str(text)

        regressors = " + ".join(map(quote_column, [self.treatment, *self.controls]))
        effects = " + ".join(map(quote_column, [panel.keys[0].codes.name, panel.year]))
        return f"{quote_column(self.outcome)} ~ {regressors} | {effects}"


def _to_list(value: Any) -> list[Any]:
    return list(value) if is_list_like(value) else [value]

"""Assumptions about the errors behind a published mean and standard deviation."""

from dataclasses import dataclass
from typing import Literal

type ErrorModelKind = Literal["dynamic", "independent", "classical"]
ERROR_MODEL_KINDS: dict[ErrorModelKind, str] = {
    "dynamic": "a posterior from a model that links a country's years",
    "independent": "a posterior from a model that takes years as independent",
    "classical": "an estimate with classical error",
}


@dataclass(frozen=True)
class ErrorModel:
    """The kind of a published summary, and the lag-1 autocorrelation of its errors.

    `persistence` describes the posterior's errors if `kind` is "dynamic", and otherwise the errors
    of the underlying data.
    """

    kind: ErrorModelKind
    persistence: float

    def __str__(self) -> str:
        description = ERROR_MODEL_KINDS[self.kind]
        return f"{description}, whose errors have a persistence of {self.persistence:.3g}"

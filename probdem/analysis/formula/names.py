"""Coefficient names, in the convention of Python's or R's model packages."""

import math
import re
from dataclasses import dataclass, field
from typing import Literal

from probdem.expressions import Expression
from probdem.expressions.tokens import escape_name

type Dialect = Literal["python", "r"]
# Treatment contrasts against a reference level; a dummy for every level; or fixest's i().
type Coding = Literal["contrast", "full", "indicator"]

_R_NAME_OR_CALL = re.compile(r"(?![\d_])[\w.]+|[\w.:]+\(.*\)\d*")


@dataclass(frozen=True)
class ColumnComponent:
    """One factor of a column's product: a variable, one column of poly() or bs(), or a dummy."""

    label: str
    expression: Expression | None = None  # None if a custom model's term cannot be parsed
    position: int | None = None  # one-based column of a multi-column variable
    level: str | None = None
    levels: tuple[str, ...] = ()
    coding: Coding | None = None
    formula_order: int = field(default=0, compare=False)  # by the variable's first appearance

    @property
    def is_logical(self) -> bool:
        return self.levels == ("False", "True")

    @property
    def name(self) -> str:
        if self.level is None:
            return self.label if self.position is None else f"{self.label}[{self.position}]"
        if self.coding == "indicator":
            return f"{self.label}::{self.level}"
        if self.coding == "full":
            return f"{self.label}[{self.level}]"
        return self.label if self.level == "True" else f"{self.label}[T.{self.level}]"

    @property
    def r_name(self) -> str:
        """The name that lm() uses, or fixest for i(), so that regression tables align."""
        label = f"{self.label}{self.position or ''}"
        if not _R_NAME_OR_CALL.fullmatch(label):
            label = escape_name(label)
        level = self.level or ""
        if self.is_logical:
            level = level.upper()
        return f"{label}::{level}" if self.coding == "indicator" else label + level


@dataclass(frozen=True, eq=False)
class CoefficientName:
    """The components whose product a coefficient multiplies. The intercept has none."""

    components: tuple[ColumnComponent, ...]
    explicit_text: str | None = None  # the name that a custom model reported
    dialect: Dialect = "python"

    @property
    def text(self) -> str:
        if self.explicit_text is not None:
            return self.explicit_text
        if self.dialect == "r":
            ordered = sorted(self.components, key=lambda component: component.formula_order)
            return ":".join(component.r_name for component in ordered) or "(Intercept)"
        return ":".join(component.name for component in self.components) or "Intercept"


def format_level(value: object) -> str:
    """Format a factor level, writing an integral float as an integer.

    >>> format_level(1980.0)
    '1980'
    """
    if isinstance(value, float) and math.isinf(value):
        return "Inf" if value > 0 else "-Inf"
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)

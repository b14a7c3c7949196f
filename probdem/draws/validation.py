"""Validation of scalar arguments."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from probdem.errors import InputError


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.integer | np.floating) and not isinstance(value, bool)


def validate_integer(parameter: str, value: Any, minimum: int, maximum: int) -> int:
    """Return `value` as an int. Integral floats, which R passes, are accepted."""
    if not is_number(value) or not minimum <= value <= maximum or value != int(value):
        raise InputError(
            f"{parameter} must be an integer from {minimum} to {maximum}; got {value!r}.",
            code="invalid_argument",
        )
    return int(value)


def validate_choice(parameter: str, value: Any, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(
            f"{parameter} must be one of {', '.join(choices)}; got {value!r}.",
            code="invalid_argument",
        )


def validate_level(level: Any) -> None:
    if not is_number(level) or not 0 < level < 1:
        raise InputError(
            f"level must be between 0 and 1, such as 0.95; got {level!r}.", code="invalid_argument"
        )

"""The operations, by function name."""

from collections.abc import Callable
from typing import Any

OPERATIONS: dict[str, Callable[..., Any]] = {}


def register_operation[F: Callable[..., Any]](function: F) -> F:
    OPERATIONS[function.__name__] = function
    return function

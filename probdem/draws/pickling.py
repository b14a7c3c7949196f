"""Pickling of users' functions, and of measures without the draws that can be recomputed."""

import pickle
import zlib
from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import cloudpickle
import numpy as np

from probdem.errors import InputError

_MEAN_TOLERANCE = 1e-9  # relative to the largest mean; allows for another platform's rounding
_TABLE_NAMES = ("keys", "coded_inputs", "details", "absent")  # repetitive, so they compress well


class FunctionPicklingMixin:
    """Pickles a user's `function` by value, since pickle rejects a lambda or a nested function."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"function": cloudpickle.dumps(vars(self)["function"])}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, function=pickle.loads(state["function"]))


class PicklingMixin:
    name: str
    _value_factory: Callable[[], np.ndarray] | None = None
    _factory_values: np.ndarray | None = None  # detects a later assignment to `values`
    _factory_mean: np.ndarray

    def set_value_factory(self, factory: Callable[[], np.ndarray]) -> None:
        """Declare that the picklable `factory` returns the current `values`."""
        self._value_factory, self._factory_values = factory, self.values

    @cached_property
    def values(self) -> np.ndarray:
        """The draws, rows x draws. An unpickled measure recomputes them on first use."""
        assert self._value_factory
        values, expected = self._value_factory(), self._factory_mean
        tolerance = _MEAN_TOLERANCE * np.abs(expected).max()
        if len(values) != len(expected) or np.abs(values.mean(axis=1) - expected).max() > tolerance:
            raise InputError(
                f"The recomputed draws of {self.name} differ from those that were pickled. Load "
                "the pickle with the versions of probdem and numpy that wrote it, or fit again.",
                code="modified_measure",
            )
        values.flags.writeable = False
        self._factory_values = values
        return values

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self).copy()
        factory_values = state.pop("_factory_values", None)
        if "values" in state:
            if state["values"] is factory_values:
                state["_factory_mean"] = state.pop("values").mean(axis=1)
            else:
                state["_value_factory"] = None
        tables = pickle.dumps({name: state.pop(name) for name in _TABLE_NAMES})
        return state | {"_tables": zlib.compress(tables)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        tables = pickle.loads(zlib.decompress(state.pop("_tables")))
        vars(self).update(state | tables)

    def __copy__(self) -> Self:
        """Share `values`, which the default method would discard through `__getstate__`."""
        result = object.__new__(type(self))
        vars(result).update(vars(self))
        return result

"""The registry of draws and fits that R refers to by token, so that each is transferred once."""

import uuid
from collections.abc import Iterable

from probdem.analysis import Fit
from probdem.draws import Draws

_objects: dict[str, Draws | Fit] = {}


def register_object(value: Draws | Fit) -> str:
    token = uuid.uuid4().hex
    _objects[token] = value
    return token


def release_objects(live_tokens: Iterable[str]) -> None:
    """Remove every object whose token is not in `live_tokens`."""
    for token in _objects.keys() - set(live_tokens):
        del _objects[token]


def get_draws(token: str) -> Draws:
    draws = _objects[token]
    assert isinstance(draws, Draws)
    return draws


def get_fit(token: str) -> Fit:
    fit = _objects[token]
    assert isinstance(fit, Fit)
    return fit

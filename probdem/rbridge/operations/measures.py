"""Measures built from a user's table or derived from another measure.

A measure saved in R contains the name and arguments of its operation, so these must not change.
"""

from typing import Any

from probdem.draws import Draws
from probdem.rbridge import objects, wire
from probdem.rbridge.operations.draws import pack_draws
from probdem.rbridge.operations.registry import OPERATIONS, register_operation
from probdem.rbridge.wire import Message


@register_operation
def from_summary(name: str, table: list[Message], scale: Any, **options: Any) -> Message:
    limits = None if scale is None else scale.ravel().tolist()
    return pack_draws(Draws.from_summary(name, wire.unpack_table(table), scale=limits, **options))


@register_operation
def from_table(name: str, table: list[Message], **options: Any) -> Message:
    return pack_draws(Draws.from_table(name, wire.unpack_table(table), **options))


@register_operation
def derive(token: str, operator: str, **options: Any) -> Message:
    return pack_draws(getattr(objects.get_draws(token), operator)(**options))


@register_operation
def rebuild_measure(builder: str, options: Message) -> str:
    """Run the operation `builder`, and return only the token of its measure."""
    return str(OPERATIONS[builder](**options)["token"])


@register_operation
def is_released_measure(token: str) -> bool:
    return objects.get_draws(token).origin is not None

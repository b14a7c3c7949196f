"""Transfers of draws: from a release to R, and from R to Python."""

import contextlib
from pathlib import Path
from typing import Any

import numpy as np

from probdem import catalog
from probdem.catalog.descriptor import format_resource_name
from probdem.draws import Draws
from probdem.errors import ReleaseError
from probdem.rbridge import objects, wire
from probdem.rbridge.operations.registry import register_operation
from probdem.rbridge.wire import Message

_measure_cache: dict[tuple[Path, str, str | None], Draws] = {}


def load_cached_measure(
    name: str, version: str | None, source: str | None, *, verify: bool
) -> Draws:
    """Load a released measure. `verify` validates the file's checksum on a cache hit too."""
    release = catalog.open_release(version, source)
    resource = format_resource_name(name, "draws_parquet")
    key = (release.directory, name, release.resources.get(resource, {}).get("hash"))
    if key not in _measure_cache:
        _measure_cache[key] = release.load(name)
    elif verify:
        release.read_bytes(resource)
    return _measure_cache[key]


def pack_draws(draws: Draws) -> Message:
    """Register `draws`, and return the input of R's unpack_draws()."""
    inputs = draws.coded_inputs
    return {
        "token": objects.register_object(draws),
        "name": draws.name,
        "keys": wire.pack_table(draws.keys),
        "system": draws.system,
        "values": draws.values,
        "error": draws.error,
        "inputs": wire.pack_strings(draws.inputs),
        "coded_inputs": wire.pack_table(draws.keys.join(inputs)) if inputs.size else None,
        "input_sources": draws.input_sources or None,
        "filtered_mean": draws.filtered_mean,
        "posterior": wire.pack_strings(draws.posterior),
        "absent": wire.pack_table(draws.absent) if len(draws.absent) else None,
        "date": draws.date,
        "scope": draws.scope,
        "origin": vars(draws.origin) if draws.origin else None,
    }


@register_operation
def load_measure(name: str, version: str | None, source: str | None) -> Message:
    return pack_draws(load_cached_measure(name, version, source, verify=True))


@register_operation
def store_draws(
    name: str,
    keys: list[Message],
    values: np.ndarray,
    inputs: list[str],
    coded_inputs: list[Message] | None,
    absent: list[Message] | None,
    version: str | None,
    source: str | None,
    **attributes: Any,
) -> str:
    """Return a token for R's draws. They are cited as a release only if they are unmodified."""
    draws = Draws(
        name,
        wire.unpack_table(keys),
        values,
        inputs=wire.unpack_table(coded_inputs) if coded_inputs else inputs,
        absent=wire.unpack_table(absent) if absent else None,
        **attributes,
    )
    if version is not None:
        with contextlib.suppress(ReleaseError):
            released = load_cached_measure(name, version, source, verify=False)
            if _is_unmodified(draws, released):
                draws = released
    return objects.register_object(draws)


def _is_unmodified(draws: Draws, released: Draws) -> bool:
    attributes = ("error", "inputs", "input_sources", "posterior", "date", "scope")
    return (
        all(getattr(draws, name) == getattr(released, name) for name in attributes)
        and draws.keys.equals(released.keys)
        and np.array_equal(draws.coded_inputs, released.coded_inputs, equal_nan=True)
        and np.array_equal(np.asarray(draws.filtered_mean), np.asarray(released.filtered_mean))
        and np.array_equal(draws.values, released.values)
    )


@register_operation
def summarize_draws(token: str, level: float | None) -> list[Message]:
    return wire.pack_table(objects.get_draws(token).summary(level))

"""Panels.

An R panel is a data frame with its attachment metadata. Each request attaches its keys again, so
the user can filter, sort and save it like any data frame.
"""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from probdem import analysis, countries
from probdem.analysis import Panel
from probdem.analysis.panel.keys import read_keys
from probdem.draws.thinning import select_draw_indices
from probdem.errors import InputError
from probdem.rbridge import objects, wire
from probdem.rbridge.operations.draws import load_cached_measure
from probdem.rbridge.operations.registry import register_operation
from probdem.rbridge.wire import Message


def _attach_keys(keys: list[Message], steps: list[Message], verify: bool = False) -> Panel:
    """Repeat each call of pd_attach(). `verify` marks the last one as new."""
    panel: Any = wire.unpack_table(keys)
    for step in steps[:-1]:
        with warnings.catch_warnings(action="ignore"):  # that call has reported unmatched rows
            panel = _attach_step(panel, False, **step)
    return _attach_step(panel, verify, **steps[-1])


def _attach_step(
    table: pd.DataFrame | Panel,
    verify: bool,
    measures: list[Message],
    version: str | None,
    source: str | None,
    **options: Any,
) -> Panel:
    draws = [
        objects.get_draws(measure["token"])
        if "token" in measure
        else load_cached_measure(measure["name"], version, source, verify=verify)
        for measure in measures
    ]
    return analysis.attach(table, draws, **options)


def unpack_panel(attachment: Message, columns: list[Message]) -> Panel:
    """The inverse of R's pack_panel()."""
    with warnings.catch_warnings(action="ignore"):  # pd_attach() has reported unmatched rows
        panel = _attach_keys(**attachment)
    table = wire.unpack_table(columns)
    for name in table.columns.intersection(panel.latent):
        try:
            panel.with_data(table[[name]])
        except InputError as error:
            raise InputError(
                f"The column {name} no longer contains the scores of its rows' countries and "
                "years. Change keys before pd_attach(), and transform a score in the formula.",
                code=error.code,
            ) from None
    # The keys come from these same rows, so their order needs no validation.
    return replace(panel, data=table.assign(**panel.data[panel.latent])) if columns else panel


@register_operation
def attach_measures(attachment: Message) -> Message:
    panel = _attach_keys(**attachment, verify=True)
    names = [measure.get("name") for measure in attachment["steps"][-1]["measures"]]
    versions = [
        measure.origin.version
        for measure in panel.measures
        if measure.origin and measure.name in names
    ]
    return {
        "scores": wire.pack_table(panel.data[panel.latent]),
        "version": versions[0] if versions else None,
        "n_draws": panel.n_draws,
    }


@register_operation
def validate_panel(panel: Message) -> int:
    return len(unpack_panel(**panel).data)


@register_operation
def audit_panel(panel: Message, column: str | None) -> list[Message]:
    audit = unpack_panel(**panel).audit(column)
    # Selected by position (row, keys..., column, reason, hint), because a key can have any name.
    reasons = audit.iloc[:, -3:].astype(object)
    return wire.pack_table(reasons.assign(row=audit.iloc[:, 0].to_numpy() + 1))


@register_operation
def convert_codes(keys: list[Message], system: str, to: str, date: countries.Date) -> list[Message]:
    parsed_keys = read_keys(wire.unpack_table(keys), "codes", "years", system)
    converted = countries.convert(parsed_keys.codes, parsed_keys.years, system, to, date)
    return wire.pack_table(converted.to_frame())


@register_operation
def get_panel_draws(panel: Message, draw_numbers: list[float]) -> list[list[Message]]:
    unpacked = unpack_panel(**panel)
    return [wire.pack_table(unpacked.draw(int(number) - 1)) for number in draw_numbers]


@register_operation
def select_draw_numbers(n_draws: float, count: float) -> np.ndarray:
    return wire.pack_numbers(select_draw_indices(int(n_draws), int(count)) + 1)

"""Fits and tables as JSON-compatible values."""

import math
from dataclasses import asdict
from typing import Any

import pandas as pd

from probdem.analysis.results.fit import Fit
from probdem.draws import Draws


def serialize_fit(fit: Fit, level: float) -> dict[str, Any]:
    record = {
        "nobs": fit.nobs,
        "terms": serialize_table(fit.tidy(level)),
        "method": fit.method,
        "level": level,
        "covariance": [list(row.values()) for row in serialize_table(fit.cov_params())],
        "reliability": fit.reliability.dropna().to_dict(),
        "dropped": fit.dropped,
        "notes": fit.notes,
        "glance": fit.glance().to_dict(),
    }
    if fit.model and fit.model.design.instruments:
        record["first_stage"] = serialize_table(fit.first_stage())
    return record | {"measures": [_serialize_measure(measure) for measure in fit.measures]}


def serialize_table(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """Return one record for each row, with None for NaN and infinity, which JSON lacks."""
    is_representable = table.notna() & ~table.isin([math.inf, -math.inf])
    return list(table.astype(object).where(is_representable, None).to_dict("records"))


def _serialize_measure(measure: Draws) -> dict[str, Any]:
    record: dict[str, Any] = {"name": measure.name, "n_draws": measure.n_draws}
    if measure.derivation:
        record["derived"] = str(measure.derivation)
    return record | asdict(measure.origin) if measure.origin else record

"""The error model of a measure that is known only by each row's mean and sd.

Such a measure's draws do not determine its correction, so a release also stores the arguments of
`Draws.from_summary`: the options in the descriptor, and the marginals as a table.
"""

from typing import Any

import numpy as np
import pandas as pd

from probdem.draws import Draws
from probdem.errors import ReleaseError


def serialize_error_model(draws: Draws) -> tuple[dict[str, Any], pd.DataFrame]:
    """Return the descriptor's `error_model`, and the table of keys, mean and sd."""
    summary = draws.published
    assert summary
    marginals = summary.marginals
    bounds = marginals.scale.minimum, marginals.scale.maximum
    metadata = {
        "kind": summary.kind,
        "persistence": summary.persistence,
        "scale": [bound if np.isfinite(bound) else None for bound in bounds],
        "draws": summary.n_draws,
        "seed": summary.seed,
        "has_exact_mean": bool(np.isinf(draws.draws_in_mean)),
    }
    return metadata, draws.keys.assign(mean=marginals.mean, sd=marginals.sd)


def restore_error_model(draws: Draws, metadata: dict[str, Any], marginals: pd.DataFrame) -> None:
    """Set the error model of `draws` from the results of `serialize_error_model`."""
    options = {key: metadata[key] for key in ("kind", "persistence", "scale", "draws", "seed")}
    system = draws.system
    rebuilt = Draws.from_summary(
        draws.name, marginals, mean="mean", sd="sd", country=system, system=system, **options
    )
    if not rebuilt.keys.equals(draws.keys):
        raise ReleaseError(
            f"{draws.name}_draws and {draws.name}_marginals have different keys.",
            code="invalid_release",
        )
    draws.published = rebuilt.published
    if metadata["has_exact_mean"]:
        draws.draws_in_mean = np.inf

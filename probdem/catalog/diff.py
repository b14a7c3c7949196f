"""Differences between the measures of two releases."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from probdem import countries
from probdem.catalog.release import Release


@dataclass(frozen=True)
class MeasureDiff:
    """One measure's `added` and `removed` rows, and those whose mean or sd `changed`.

    `changed` is sorted by the decreasing magnitude of its column `shift`, which is
    (new mean - old mean) / sqrt((old sd² + new sd²) / 2), and infinite if both sds are 0.
    """

    measure: str
    added: pd.DataFrame
    removed: pd.DataFrame
    changed: pd.DataFrame


def diff_releases(old: Release, new: Release) -> list[MeasureDiff]:
    """A measure whose code system changed has two diffs: one removes it, and one adds it."""
    measures = dict.fromkeys(
        (measure, tuple(release.get_key_columns(measure)))
        for release in (old, new)
        for measure in release.measures
    )
    return [_diff_measure(old, new, measure, list(keys)) for measure, keys in measures]


def format_diffs(diffs: list[MeasureDiff], max_rows: int = 10) -> str:
    """Format each measure's row counts, and the first `max_rows` rows of each of its tables."""
    parts = []
    for diff in diffs:
        parts.append(
            f"{diff.measure}: {len(diff.added):,} rows added, {len(diff.removed):,} removed, "
            f"{len(diff.changed):,} changed"
        )
        tables = {
            "added": diff.added,
            "removed": diff.removed,
            "largest shifts, in posterior sds": diff.changed,
        }
        for title, rows in tables.items():
            if len(rows) and max_rows:
                text = (
                    rows.head(max_rows)
                    .round({"shift": 3})
                    .to_string(index=False, float_format="%.12g")
                )
                parts.append(f"{title}:\n{text}\n")
    return "\n".join(parts)


def _diff_measure(old: Release, new: Release, measure: str, keys: list[str]) -> MeasureDiff:
    old_rows, new_rows = _read_summary(old, measure, keys), _read_summary(new, measure, keys)
    common = old_rows.merge(new_rows[["mean", "sd"]], on=keys, suffixes=("_old", "_new"))
    changed = common[
        (common["mean_old"] != common["mean_new"]) | (common["sd_old"] != common["sd_new"])
    ]
    pooled_sd = np.sqrt((changed["sd_old"] ** 2 + changed["sd_new"] ** 2) / 2)
    changed = changed.assign(shift=(changed["mean_new"] - changed["mean_old"]) / pooled_sd)
    return MeasureDiff(
        measure,
        added=new_rows[~new_rows.index.isin(old_rows.index)].reset_index(),
        removed=old_rows[~old_rows.index.isin(new_rows.index)].reset_index(),
        changed=changed.sort_values("shift", key=np.abs, ascending=False).reset_index(),
    )


def _read_summary(release: Release, measure: str, keys: list[str]) -> pd.DataFrame:
    """Return any country, mean and sd, indexed by `keys`; no rows if the release has none."""
    system = keys[0]
    columns = [*keys, *([] if system == countries.UNIT else ["country"]), "mean", "sd"]
    if measure in release.measures and release.get_key_columns(measure) == keys:
        summary = release.read_summary(measure)[columns]
    else:
        summary = pd.DataFrame(columns=columns)
    # A unit's label can be an integer in one version and text in another.
    code_type = int if system in countries.NUMERIC_SYSTEMS else str
    types = {system: code_type, "year": int, "mean": float, "sd": float}
    return summary.astype(types).set_index(keys)

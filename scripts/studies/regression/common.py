"""Components of all designs. Scores have a standard deviation near 1."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

import probdem
from scripts.studies.regression.measures import Sample

SLOPE = 0.5  # of the score, unless a design states another


@dataclass
class Case:
    """One simulated data set, with the regression to fit and the coefficient to evaluate."""

    formula: str
    panel: probdem.Panel
    term: str = "x"
    true_value: float = SLOPE
    options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Design:
    simulate_case: Callable[[Sample, Generator], Case]
    replications: int = 1000
    with_inputs: bool = False
    is_paired: bool = False  # method="mean" is fitted to all of the same replications


def create_rng(*labels: str) -> Generator:
    return np.random.default_rng(zlib.crc32(" ".join(labels).encode()))


def draw_group_effects(groups: Any, rng: Generator) -> np.ndarray:
    """Return one standard normal value per group, repeated over its rows."""
    codes = pd.factorize(np.asarray(groups))[0]
    return rng.normal(size=codes.max() + 1)[codes]


def draw_noise(keys: pd.DataFrame, rng: Generator) -> np.ndarray:
    """Return noise with variance 1 and a correlation of 0.2 within countries."""
    return 0.8**0.5 * rng.normal(size=len(keys)) + 0.2**0.5 * draw_group_effects(keys["cow"], rng)


def get_control_signal(sample: Sample) -> np.ndarray:
    """Return what a control depends on. With shared error that is the inputs, hence the mean."""
    return sample.true_scores if sample.error == "row" else sample.mean


def draw_control(sample: Sample, rng: Generator) -> np.ndarray:
    """Return a control with a correlation near 0.6 with the score."""
    return 0.6 * get_control_signal(sample) + 0.8 * draw_noise(sample.keys, rng)


def compute_lag(values: np.ndarray, keys: pd.DataFrame) -> np.ndarray:
    """Return each row's value in the previous year; NaN if that is not among `keys`."""
    previous = pd.MultiIndex.from_frame(keys).get_indexer(pd.MultiIndex.from_frame(keys - [0, 1]))
    return np.append(values, np.nan)[previous]


def build_panel(
    sample: Sample, *other_measures: probdem.Draws, lags: Any = (), **columns: Any
) -> probdem.Panel:
    data, measures = sample.keys.assign(**columns), [sample.get_measure(), *other_measures]
    return probdem.attach(data, measures, country="cow", system="cow", lags=lags)


def build_dyad_panel(
    keys: pd.DataFrame, pairs: np.ndarray, measure: probdem.Draws, **columns: Any
) -> probdem.Panel:
    """`pairs` (2 x dyads) holds indices into `keys`."""
    (cow, year), (first, second) = keys.to_numpy().T, pairs
    data = pd.DataFrame({"a": cow[first], "b": cow[second], "year": year[first], **columns})
    return probdem.attach(data, measure, country=("a", "b"), system="cow")


def list_pairs(rows: np.ndarray) -> np.ndarray:
    """Return all unordered pairs of `rows` (2 x pairs)."""
    return rows[np.array(np.triu_indices(len(rows), 1))]


def evaluate_estimate(row: Any, true_value: float) -> dict[str, float]:
    """Return bias and coverage, in percent, for a row of `tidy`.

    A term without an interval rejects nothing, so it counts as covered, and as `untested`.
    """
    is_rejected = true_value < row["conf_low"] or true_value > row["conf_high"]
    return {
        "bias": 100 * (row["estimate"] - true_value) / (true_value or SLOPE),
        "coverage": 0.0 if is_rejected else 100.0,
        "untested": int(np.isnan(row["conf_low"])),
    }


REFUSED_RECORD = {"bias": np.nan, "coverage": np.nan, "untested": 0}


def summarize_records(records: list[dict[str, Any]], key: str) -> pd.DataFrame:
    """Aggregate the results of `evaluate_estimate` by `key`. `stopped` counts refused fits."""
    groups = pd.DataFrame(records).groupby(key, sort=False)
    means = groups[["bias", "coverage"]].mean()
    return means.assign(
        bias_error=groups["bias"].sem(),
        replications=groups["bias"].count(),
        stopped=groups.size() - groups["bias"].count(),
        untested=groups["untested"].sum(),
    )

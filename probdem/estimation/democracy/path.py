"""Each state's path: an AR(1) process of variance 1, sampled at nodes and interpolated between."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from probdem import countries

_KEY_BASE = 10_000  # a node's key is lineage code * _KEY_BASE + year
WARNING_PARAMETERS = ("base_rate", "trend", "loading")


def encode_nodes(rows: pd.DataFrame) -> np.ndarray:
    """Return an integer key for each row's cow and year. Keys sort by state, then by year."""
    return countries.to_lineage_codes(rows["cow"]) * _KEY_BASE + rows["year"].to_numpy(np.int64)


def format_node(key: int) -> str:
    lineage, year = divmod(key, _KEY_BASE)
    return f"{lineage}:{year}"


def compute_gap_years(keys: np.ndarray) -> np.ndarray:
    """For sorted `keys`, return the years since the state's previous key, or 0 at its first."""
    is_same_state = np.diff(keys // _KEY_BASE, prepend=-1) == 0
    return np.where(is_same_state, np.diff(keys, prepend=0), 0)


def compute_gap_years_to_next(keys: np.ndarray, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of `keys`, return the state's next key among sorted `nodes`, and the years to it.

    Where there is none, the result is the key itself and 0.
    """
    next_keys = np.append(nodes, -1)[np.searchsorted(nodes, keys)]
    next_keys = np.where(next_keys // _KEY_BASE == keys // _KEY_BASE, next_keys, keys)
    return next_keys, next_keys - keys


def simulate_prior(
    keys: np.ndarray, persistence: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return (keys, draws) paths from the prior, for sorted `keys` and (draws,) `persistence`.

    x[i] = r x[i - 1] + sqrt(1 - r^2) z[i], for standard normal z, where r = persistence^gap, or 0
    at a state's first key.
    """
    values = rng.standard_normal((len(keys), len(persistence)))
    for row, gap in enumerate(compute_gap_years(keys)):
        if gap:
            decay = persistence**gap
            values[row] = decay * values[row - 1] + np.sqrt(1 - decay**2) * values[row]
    return values


@dataclass(frozen=True, eq=False)
class PathDraws:
    """Posterior draws of the path, and of the parameters that link it to the data.

    The path adds `sd` * value to the leader's utility. The log odds of a warning are `base_rate` +
    `trend` * scaled year - `loading` * (latent utility + NELDA's error).
    """

    nodes: np.ndarray  # (nodes,) sorted keys
    values: np.ndarray  # (nodes, draws)
    sd: np.ndarray  # (draws,)
    persistence: np.ndarray  # (draws,) autocorrelation at one year
    base_rate: np.ndarray  # (draws, warnings)
    trend: np.ndarray  # (draws, warnings)
    loading: np.ndarray  # (draws, warnings)
    seed: int

    def sample_values(self, rows: pd.DataFrame) -> np.ndarray:
        """Return joint (rows, draws) values at each row's cow and year, conditional on the nodes.

        A prior simulation is corrected by the conditional mean of its residuals e at the nodes,
        which gives an exact conditional draw. The process is Markov, so only the previous and the
        next node matter. With correlations a and b to those, the correction is
        (a (1 - b^2) e_previous + b (1 - a^2) e_next) / (1 - a^2 b^2).
        """
        row_keys = encode_nodes(rows)
        all_keys = np.union1d(row_keys, self.nodes)
        prior_values = simulate_prior(all_keys, self.persistence, np.random.default_rng(self.seed))
        residuals = self.values - prior_values[np.searchsorted(all_keys, self.nodes)]
        insertion_indices = np.searchsorted(self.nodes, row_keys)
        previous_indices, a = self._correlate_with_nodes(row_keys, insertion_indices - 1)
        next_indices, b = self._correlate_with_nodes(row_keys, insertion_indices)
        correction = (
            a * (1 - b**2) * residuals[previous_indices] + b * (1 - a**2) * residuals[next_indices]
        ) / (1 - (a * b) ** 2)
        return prior_values[np.searchsorted(all_keys, row_keys)] + correction

    def _correlate_with_nodes(
        self, keys: np.ndarray, node_indices: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the clipped `node_indices`, and the (keys, draws) correlations with those nodes.

        It is persistence^distance, or 0 if the node is out of range or belongs to another state.
        """
        indices = node_indices.clip(0, len(self.nodes) - 1)
        is_same_state = self.nodes[indices] // _KEY_BASE == keys // _KEY_BASE
        is_valid = (indices == node_indices) & is_same_state
        distance = np.where(is_valid, np.abs(self.nodes[indices] - keys), np.inf)
        return indices, self.persistence ** distance[:, None]

"""The base class of fitted models, whether sampled or optimized."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from probdem.estimation.democracy import game
from probdem.estimation.democracy.model import Model


@dataclass(frozen=True, eq=False)
class FittedModel:
    """Standardized coefficients: a point `estimate` (coefficients,), and `draws` (draws,
    coefficients) from the posterior or from the estimate's normal approximation."""

    model: Model
    estimate: np.ndarray
    draws: np.ndarray

    def predict_step_down(self, rows: pd.DataFrame) -> np.ndarray:
        """Return the probability that a defeated leader steps down, (rows, draws)."""
        return game.compute_choice_probability(self.compute_leader_utility(rows))

    def compute_leader_utility(self, rows: pd.DataFrame) -> np.ndarray:
        """Return the leader's linear predictor plus the path's contribution, (rows, draws)."""
        linear_predictor = self.model.design.compute_utility(rows, "leader", self.draws)
        return linear_predictor + self.compute_path_utility(rows)

    def compute_path_utility(self, rows: pd.DataFrame) -> np.ndarray | float:
        """Return the path's contribution to the leader's utility: (rows, draws), or 0 if none."""
        return 0.0

    def compute_voter_shift(self, path_utility: np.ndarray | float) -> np.ndarray | float:
        """Return the path's contribution to the voter's utilities, given that to the leader's."""
        return 0.0

    def predict_choices(
        self, rows: pd.DataFrame, path_utility: np.ndarray | float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the (..., rows, draws) probabilities of a defeat, and of a step-down after one."""
        voter_shift = self.compute_voter_shift(path_utility)
        return self.model.predict_probabilities(rows, self.draws, path_utility, voter_shift)

    def compute_detection_rates(self, elections: pd.DataFrame) -> game.DetectionRates | None:
        """Return the rates of `elections`, or None under the paper's likelihood."""
        return None

    def _build_coefficient_table(self, **columns: np.ndarray) -> pd.DataFrame:
        table = pd.DataFrame(columns, index=self.model.design.index)
        return table[self.model.free_mask].reset_index()

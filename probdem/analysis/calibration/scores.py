"""Calibrates each posterior in a model, given the assessment of its controls."""

from dataclasses import dataclass, replace

import numpy as np

from probdem.analysis.calibration import limits
from probdem.analysis.calibration.classical import build_classical_calibrator
from probdem.analysis.calibration.look_ahead import LookAheadCorrection, correct_look_ahead
from probdem.analysis.calibration.posterior import PosteriorCalibrator
from probdem.analysis.calibration.protocol import Calibrator
from probdem.analysis.controls import ControlAssessment
from probdem.analysis.solvers import Problem

_MAX_OUTCOME_ERROR_SHARE = 1  # no regressor can explain more than all of the outcome's error


@dataclass(frozen=True, eq=False)
class Calibration:
    """The calibration of all latent terms in a model.

    Below, `response` is the derivative of p coefficients with respect to each latent term's value
    in each row, (n_terms, p, n_rows).
    """

    problem: Problem
    assessment: ControlAssessment
    calibrators: list[Calibrator]
    look_ahead: LookAheadCorrection | None = None

    def compute_values(self) -> list[np.ndarray]:
        """Return each latent term's calibrated values, (n_rows,)."""
        values = self.problem.design.means
        shifts = [(c.indices, c.prediction.shift) for c in self.calibrators]
        if self.look_ahead:
            shifts.append((self.look_ahead.indices, -self.look_ahead.residuals))
        for indices, shift in shifts:
            for index, column in zip(indices, shift.T, strict=True):
                values[index] = values[index] + column
        return values

    def compute_influence(self, response: np.ndarray) -> np.ndarray:
        """Return each row's influence, (n_rows, p), on the coefficients through the calibration."""
        influence = np.zeros((response.shape[2], response.shape[1]))
        for calibrator in self.calibrators:
            influence += calibrator.compute_influence(response[calibrator.indices])
        if look_ahead := self.look_ahead:
            # Subtracts the first stage's residuals, which the second stage's include.
            influence += np.einsum("jpi,ij->ip", response[look_ahead.indices], look_ahead.residuals)
        return influence

    def compute_overlap_covariance(self, response: np.ndarray) -> np.ndarray:
        """Return Σ dd', (p, p), for the change d in the coefficients under each perturbation."""
        changes = [
            np.einsum("jpi,ij->p", response[calibrator.indices], perturbation)
            for calibrator in self.calibrators
            for perturbation in calibrator.prediction.perturbations
        ]
        stacked = np.reshape(changes, (-1, response.shape[1]))
        return np.asarray(stacked.T @ stacked)

    def find_oversmoothed_regressors(self) -> list[str]:
        """Return the regressors that appear to explain more than all of the outcome's error."""
        design = self.problem.design
        if design.outcome_term is None:
            return []
        controls = self.assessment.posteriors.get(design.terms[design.outcome_term].posterior)
        if controls is None:
            return []
        pairs = zip(controls.partialled.sources, controls.overlap.error_shares, strict=True)
        labels = (control.label for control, share in pairs if share > _MAX_OUTCOME_ERROR_SHARE)
        return list(dict.fromkeys(labels))


def calibrate_scores(problem: Problem, assessment: ControlAssessment) -> Calibration:
    design = problem.design
    limits.validate_model(problem)
    calibration = Calibration(problem, assessment, [])
    limits.validate_outcome_smoothing(design, calibration.find_oversmoothed_regressors())
    for posterior, term in {term.posterior: term for term in design.terms}.items():
        if controls := assessment.posteriors.get(posterior):
            calibration.calibrators.append(PosteriorCalibrator(design, controls))
        elif term.is_classical and (classical := build_classical_calibrator(problem, posterior)):
            calibration.calibrators.append(classical)
    look_ahead = correct_look_ahead(problem, calibration.compute_values())
    return replace(calibration, look_ahead=look_ahead)

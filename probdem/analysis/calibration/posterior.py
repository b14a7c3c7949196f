"""The best linear predictor of latent terms, given their posterior and the model's controls.

Let m hold the posterior means, V their posterior covariance summed over rows, z the controls, and
L the controls' loadings on the true terms, net of their overlap with the inputs. Then

    Λ = (m'm)⁻¹ m'z        e = z - mΛ        x* = m + f e (e'e)⁻¹ L'V

where f is the damping factor, and each column of L is multiplied by its control's plausibility and
weight. Without overlap L = Λ. m also holds auxiliary terms, such as this year's score beside its
lag, which are not shifted. Sums over rows are weighted by the design's weights times each row's
participation, and each row's shift is multiplied by its participation.

`PosteriorCalibrator` adds three terms to x*: for the loadings' sampling error, for the Monte Carlo
noise V/D in a mean of D draws (which it also subtracts from m'm), and for the rows' unequal
variances in a model with interactions.
"""

import numpy as np
from scipy import linalg

from probdem.analysis.calibration import damping
from probdem.analysis.calibration.protocol import CalibratedValues
from probdem.analysis.controls import PosteriorControls
from probdem.analysis.covariance.dependence import group_by_country
from probdem.analysis.formula import Design
from probdem.analysis.solvers.algebra import clip_eigenvalues, compute_matrix_root
from probdem.errors import EstimationError
from probdem.messages import format_list

_MAX_MONTE_CARLO_SHARE = 0.5  # of the variance of the posterior means
_MAX_ROW_EXPLAINED_SHARE = 0.9


class PosteriorCalibrator:
    """Calibrates k terms, with l - k auxiliary terms, on q control columns.

    The controls are whitened, so that e'e is the identity.
    """

    def __init__(self, design: Design, controls: PosteriorControls) -> None:
        partialled, overlap = controls.partialled, controls.overlap
        self.design, self.controls, self.indices = design, controls, partialled.indices
        self.means, self.weights = partialled.means, partialled.residualizer.weights
        terms = self._terms = slice(len(self.indices))
        self.row_covariances = partialled.row_covariances[:, terms, terms]
        self.error = np.tensordot(design.weights, partialled.row_covariances, 1)

        moments = self.means.T * self.weights @ self.means
        noise = self._compute_monte_carlo_covariance(moments)
        self.projector = np.linalg.solve(moments - noise, self.means.T * self.weights)
        self.shrunk_means = self.means - self.means @ np.linalg.solve(moments, noise)
        loadings = self.projector @ partialled.controls
        self.residuals = (partialled.controls - self.shrunk_means @ loadings) @ partialled.whitening
        self._to_whitened = overlap.plausibility[:, None] * partialled.whitening
        self.unexplained = overlap.residuals @ self._to_whitened  # r
        self.gross_loadings = loadings @ self._to_whitened  # Λ
        remaining_noise = noise - noise @ np.linalg.solve(moments, noise)

        net_loadings = self.projector @ overlap.independent_part
        control_weights = damping.compute_control_weights(overlap.error_shares)
        self._weighted_unexplained = overlap.residuals * control_weights @ self._to_whitened
        bias = self._estimate_loading_bias()
        full_shift, _ = self._compute_control_shift(net_loadings, bias)
        net_loadings *= control_weights
        shift, explained = self._compute_control_shift(net_loadings, bias)
        is_classical = any(m.root[0].is_smoothed_estimate for m in partialled.terms[0].posterior)
        factor = damping.compute_damping_factor(self._measure_attenuation(shift), is_classical)
        self.damping_factor = factor
        self.attenuation = self._measure_attenuation(full_shift)
        self.damped_attenuation = self._measure_attenuation(factor * shift)
        self.loadings = factor * net_loadings @ self._to_whitened  # f L

        self._shift = factor * shift + self._compute_noise_shift(remaining_noise)
        if self._has_interactions():
            self._shift += self._compute_row_adjustment()
        error = (self.error + remaining_noise)[terms, terms]
        participation = partialled.participation[:, None]
        self.prediction = CalibratedValues(
            shift=participation * self._shift,
            error_covariance=error,
            residual_covariance=error - factor**2 * clip_eigenvalues(explained),
            perturbations=[participation * p for p in self._build_perturbations(full_shift)],
        )

    def compute_influence(self, response: np.ndarray) -> np.ndarray:
        """Differentiate the shift e·g, with g = f L'V, with respect to each row's weight.

        Row i changes Λ by (m'm)⁻¹ mᵢ'eᵢ, e'e by eᵢ'eᵢ, V by Vᵢ, and L by (m'm)⁻¹ mᵢ'rᵢ, where r is
        the part of the controls that the means and the features do not predict. f and the controls'
        weights are held fixed. Shapes are as in `Calibrator`.
        """
        partialled = self.controls.partialled
        weighted_residuals = self.residuals * self.weights[:, None]
        total = np.zeros((len(self.weights), response.shape[1]))
        for index, derivative in enumerate(response * partialled.participation):
            shift = self._shift[:, [index]]
            through_means = (self.projector.T * shift) @ (derivative @ self.means).T
            error_loading = self.projector.T @ self.error[index]
            gain = self.damping_factor * self._weighted_unexplained * error_loading[:, None]
            gain -= weighted_residuals * shift
            row_covariances = partialled.row_covariances[:, index] * self.design.weights[:, None]
            gain += row_covariances @ self.loadings
            total += gain @ (derivative @ self.residuals).T - through_means
        return total

    def decompose_attenuation(self) -> dict[str, np.ndarray]:
        """Return each control's contribution, (k,), to the corrected attenuation of each term."""
        partialled = self.controls.partialled
        gain = partialled.whitening @ self.loadings.T @ self.error[:, self._terms]
        on_residuals = partialled.slope_projector * partialled.participation @ self.residuals
        by_column = -np.linalg.solve(partialled.whitening.T, on_residuals.T) * gain
        labels = np.array([control.label for control in partialled.sources])
        return {str(label): by_column[labels == label].sum(axis=0) for label in labels}

    def _compute_control_shift(
        self, loadings: np.ndarray, bias: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the shift (eL' + mB) V, (n_rows, k), and the explained error V (LL' - B) V.

        `loadings` is L before whitening, (l, q), and `bias` is B from `_estimate_loading_bias`.
        """
        loadings, error = loadings @ self._to_whitened, self.error[:, self._terms]
        shift = self.residuals @ (loadings.T @ error) + self.shrunk_means @ (bias @ error)
        return shift, error.T @ (loadings @ loadings.T - bias) @ error

    def _compute_noise_shift(self, remaining_noise: np.ndarray) -> np.ndarray:
        """Return the shift, (n_rows, k), that removes the Monte Carlo noise from the means.

        The means are shrunk by (m'm)⁻¹ V/D. That leaves the error covariance N = `remaining_noise`,
        (l, l), of which the controls reveal e Λ'N.
        """
        revealed = self.residuals @ (self.gross_loadings.T @ remaining_noise)
        shift = (self.shrunk_means - self.means + revealed)[:, self._terms]
        self._validate_noise_share(self._measure_attenuation(shift))
        return np.asarray(shift)

    def _compute_monte_carlo_covariance(self, moments: np.ndarray) -> np.ndarray:
        """Return V / D, (l, l): what averaging only D draws adds to `moments`, which is m'm."""
        draw_counts = np.array([term.draws_in_mean for term in self.controls.partialled.terms])
        noise = self.error / np.maximum.outer(draw_counts, draw_counts)
        self._validate_noise_share(linalg.eigvalsh(noise, moments).max())
        return np.asarray(noise)

    def _validate_noise_share(self, share: float) -> None:
        if share > _MAX_MONTE_CARLO_SHARE:
            labels = format_list(term.label for term in self.controls.partialled.terms[self._terms])
            raise EstimationError(
                f"{labels} cannot be calibrated: given the fixed effects and controls, most of the "
                "variance of the posterior mean is Monte Carlo noise. Use more draws, or fewer "
                "fixed effects, inputs or latent terms.",
                code="too_few_draws",
            )

    def _measure_attenuation(self, shift: np.ndarray) -> float:
        """Return the spectral radius of S, where `shift`, (n_rows, k), turns m into m (I - S)."""
        partialled = self.controls.partialled
        attenuation = -partialled.slope_projector * partialled.participation @ shift
        return float(np.abs(np.linalg.eigvals(attenuation)).max())

    def _estimate_loading_bias(self) -> np.ndarray:
        """Return the sampling covariance of Λ and L, (l, l), summed over the controls.

        The attenuation is ΛL'V, so this covariance makes each irrelevant control inflate it. It is
        the sum over countries g of (m'm)⁻¹ m_g'e_g r_g'm_g (m'm)⁻¹. An outcome's correction is
        linear in L, and has no such bias.
        """
        total = np.zeros((len(self.projector), len(self.projector)))
        if self.design.outcome_term in self.indices:
            return total
        for grouping in group_by_country(self.design):
            left, right = (
                [grouping.membership @ (columns * row[:, None]) for row in self.projector]
                for columns in (self.residuals, self._weighted_unexplained)
            )
            total += grouping.weight * np.tensordot(left, right, ([1, 2], [1, 2]))
        return clip_eigenvalues((total + total.T) / 2)

    def _build_perturbations(self, full_shift: np.ndarray) -> list[np.ndarray]:
        """Return one sd of the shift's uncertainty due to the damping, and one due to the overlap.

        The second is proportional to e (r'r)^½ Λ'V. It vanishes for a control that the inputs
        determine, and for one that is unrelated to the score.
        """
        exogenous = {index for column in self.design.exogenous for index in column.term_indices}
        is_regressor = not exogenous.isdisjoint(self.indices)
        damping_sd = damping.compute_damping_sd(
            self.attenuation, self.damped_attenuation, is_regressor
        )
        root = compute_matrix_root(self.unexplained.T * self.weights @ self.unexplained)
        gross_shift = self.residuals @ (root @ self.gross_loadings.T @ self.error[:, self._terms])
        has_inputs = self.controls.overlap.closest_inputs is not None
        overlap_sd = damping.compute_overlap_sd(self._measure_attenuation(gross_shift), has_inputs)
        return [damping_sd * full_shift, overlap_sd * gross_shift]

    def _has_interactions(self) -> bool:
        terms = self.design.terms
        return terms[self.indices[0]].error == "row" and any(
            len(column.variables) > len(terms[index].factors)
            for column in self.design.columns
            for index in set(column.term_indices) & set(self.indices)
        )

    def _compute_row_adjustment(self) -> np.ndarray:
        """Return a further shift, (n_rows, k), for the rows' unequal posterior variances.

        A term that enters alone needs the shift to be right only on average, but a product needs
        it in every row. With P = L Σ⁻¹ L' for the residuals' covariance Σ, the Kalman update of row
        i is Vᵢ (I + P (Vᵢ - V̄))⁻¹ L Σ⁻¹ eᵢ. This returns its residual on m and e. P is scaled
        down until the eigenvalues of PV̄ are at most 0.9.
        """
        partialled, total_weight = self.controls.partialled, self.weights.sum()
        gain = self.loadings * total_weight  # L Σ⁻¹, since e'e is the identity
        average = np.tensordot(self.weights / total_weight, partialled.row_covariances, 1)
        precision = gain @ self.loadings.T
        # Noise in an auxiliary term's loading must not leave the controls without noise.
        explained_share = np.linalg.eigvals(precision @ average).real.max()
        precision /= max(1, explained_share / _MAX_ROW_EXPLAINED_SHARE)
        system = np.eye(len(gain)) + precision @ (partialled.row_covariances - average)
        updates = np.linalg.solve(system, (self.residuals @ gain.T)[:, :, None])
        shift = (partialled.row_covariances[:, self._terms] @ updates)[:, :, 0]
        shift = partialled.residualizer(shift)
        return np.asarray(shift - self.residuals @ (self.residuals.T * self.weights @ shift))

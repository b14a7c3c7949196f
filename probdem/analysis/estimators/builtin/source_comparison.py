"""A score's slope as instrumented by each source's inputs, and the sources' disagreement.

If a score's error is unrelated to the outcome, the inputs of every source are valid instruments and
give the same slope. They disagree if, for example, one source's coders also coded the outcome.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from probdem.analysis.calibration import Calibration
from probdem.analysis.controls import features
from probdem.analysis.covariance import Dependence
from probdem.analysis.formula import Design
from probdem.analysis.model import Model
from probdem.analysis.panel.scores import Score
from probdem.analysis.solvers import Solution
from probdem.analysis.solvers.algebra import clip_eigenvalues
from probdem.analysis.solvers.projection import Residualizer

_HALF_WEIGHT_RATIO = 5  # see `SourceComparison.excess_variance`
_RANK_TOLERANCE = 1e-9  # of an eigenvalue, relative to the sum of the weights


@dataclass(frozen=True, eq=False)
class SourceComparison:
    """One coefficient under k sources. The arrays have a first axis of length k."""

    column_index: int
    sources: list[str]
    input_counts: list[int]
    estimates: np.ndarray
    covariance: np.ndarray
    first_stage_f: np.ndarray  # NaN for an exact fit, as with more inputs than rows

    def _measure_disagreement(self) -> tuple[float, float]:
        """Return b'Pb / tr(P), and its ratio to tr(PΣ) / tr(P), its mean if the sources agree.

        b'Pb is Cochran's Q: P = W - ww' / Σw, for the inverse variances w of the estimates b.
        """
        precisions = 1 / np.maximum(self.covariance.diagonal(), np.finfo(float).tiny)
        shares = precisions / precisions.sum()
        contrast = np.diag(shares) - np.outer(shares, shares)
        statistic = self.estimates @ contrast @ self.estimates
        expected = np.vdot(contrast, self.covariance)
        return (statistic / np.trace(contrast), statistic / expected) if expected > 0 else (0, 0)

    @property
    def excess_variance(self) -> float:
        """The variance between sources times r⁴ / (r⁴ + 5⁴), for its ratio r to that by chance."""
        variance, ratio = self._measure_disagreement()
        return variance * ratio**4 / (ratio**4 + _HALF_WEIGHT_RATIO**4)

    @property
    def p_value(self) -> float:
        """Of equal slopes under all k sources: (k - 1) r is referred to χ²(k - 1)."""
        df = max(len(self.sources) - 1, 1)
        return float(special.chdtrc(df, df * self._measure_disagreement()[1]))


def compare_sources(
    model: Model, calibration: Calibration, solution: Solution, min_source_count: int
) -> list[SourceComparison]:
    """Compare the sources of each score that enters as one plain regressor.

    With the other columns partialled out, let x be the calibrated score, h its fitted values on one
    source's inputs, and r the fit's residuals. That source's slope is b + h'Wr / h'Wx. This is
    two-stage least squares in a linear model, and one Newton step toward it in any other. The
    first-stage F is the robust t² of the slope of x on h, over the source's number of inputs.
    """
    design, weights = model.design, solution.weights
    comparisons = []
    for column_index, score in _iter_plain_scores(design):
        groups = _group_inputs(score)
        if len(groups) < min_source_count:
            continue
        matrix = design.build_matrix(calibration.compute_values())
        slope = solution.params[column_index]
        x, residuals = matrix[:, column_index], solution.residuals
        (term_index,) = design.columns[column_index].term_indices
        if (look_ahead := calibration.look_ahead) and term_index in look_ahead.indices:
            # A year's own inputs do not look ahead, so they replace the filtered mean.
            gap = look_ahead.residuals[:, look_ahead.indices.index(term_index)]
            x, residuals = x + gap, residuals - slope * gap
        others = np.delete(matrix, column_index, axis=1)
        residualizer = Residualizer.from_columns(solution.absorber, others, weights)
        x, residuals = np.hsplit(residualizer(np.column_stack([x, residuals])), 2)
        instruments = _fit_instruments(score, groups, x, residualizer)
        strengths = weights @ (instruments * x)
        is_relevant = strengths > _RANK_TOLERANCE * (weights @ x**2)
        if is_relevant.sum() < min_source_count:
            continue
        instruments, strengths = instruments[:, is_relevant], strengths[is_relevant]
        projector = instruments * weights[:, None] / strengths
        differences = (projector * residuals).sum(axis=0)
        sources = [source for source, used in zip(groups, is_relevant, strict=True) if used]
        input_counts = [len(groups[source]) for source in sources]
        first_stage = _compute_cluster_covariance(
            projector * (x - instruments), model.dependence
        ).diagonal()
        comparisons.append(
            SourceComparison(
                column_index,
                sources,
                input_counts,
                slope + differences,
                _compute_cluster_covariance(
                    projector * (residuals - x * differences), model.dependence
                ),
                1 / np.where(first_stage > _RANK_TOLERANCE, first_stage * input_counts, np.nan),
            )
        )
    return comparisons


def compute_disagreement_covariance(
    comparisons: list[SourceComparison], solution: Solution
) -> np.ndarray:
    """Return Σ τ² dd', (p, p), over the comparisons' excess variances τ².

    d = B[j] / B[j, j], with B = (X'WX)⁻¹, is the coefficients' derivative in the compared one, j.
    """
    bread = solution.basis_to_params @ solution.basis_to_params.T
    covariance = np.zeros_like(bread)
    for comparison in comparisons:
        index = comparison.column_index
        direction = bread[index] / bread[index, index]
        covariance += comparison.excess_variance * np.outer(direction, direction)
    return covariance


def _iter_plain_scores(design: Design) -> Iterator[tuple[int, Score]]:
    """Yield the columns that are a score, and the only column made from its posterior."""
    posteriors = [design.terms[i].posterior for c in design.columns for i in c.term_indices]
    for column_index, column in enumerate(() if design.instruments else design.columns):
        if len(column.variables) == len(column.term_indices) == 1:
            term = design.terms[column.term_indices[0]]
            score = term.plain_score
            if score and not score.combine and posteriors.count(term.posterior) == 1:
                yield column_index, score


def _group_inputs(score: Score) -> dict[str, list[int]]:
    """Return each source's columns in the measure's feature table."""
    groups: dict[str, list[int]] = {}
    if sources := score.measure.input_sources:
        for index, name in enumerate(features.get_feature_table(score.measure).input_names):
            if name in sources:
                groups.setdefault(sources[name], []).append(index)
    return groups


def _fit_instruments(
    score: Score, groups: dict[str, list[int]], x: np.ndarray, residualizer: Residualizer
) -> np.ndarray:
    """Return the fitted values, (n_rows, k), of `x`, (n_rows, 1), on each source's inputs."""
    table = features.get_feature_table(score.measure)
    inputs = np.ascontiguousarray(table.values[:, : len(table.input_names)])
    blocks = [features.FeatureBlock(score.measure, inputs, score.rows[0])]
    gram = features.compute_feature_gram(blocks, residualizer)
    products = features.compute_feature_products(blocks, x, residualizer.weights)[:, 0]
    coefficients = np.zeros((len(gram), len(groups)))
    for source_index, indices in enumerate(groups.values()):
        eigenvalues, vectors = np.linalg.eigh(gram[np.ix_(indices, indices)])
        is_positive = eigenvalues > _RANK_TOLERANCE * residualizer.weights.sum()
        inverse = vectors / np.where(is_positive, eigenvalues, np.inf) @ vectors.T
        coefficients[indices, source_index] = inverse @ products[indices]
    return residualizer(features.multiply_features(blocks, coefficients))


def _compute_cluster_covariance(influence: np.ndarray, dependence: Dependence) -> np.ndarray:
    """Return the cluster-robust covariance, (k, k), of the column sums of `influence`."""
    totals = [(g.weight, g.membership @ influence) for g in dependence.groupings]
    covariance = np.sum([weight * total.T @ total for weight, total in totals], axis=0)
    return clip_eigenvalues(dependence.small_sample_factor * covariance)

"""Each computation by blocks of rows, pairs or draws equals its direct definition."""

import numpy as np
import pytest

import probdem
from probdem.analysis.covariance import score_error
from probdem.analysis.estimators.builtin.glm_batches import GlmBatchSolver, _sum_products
from probdem.analysis.panel.scores import build_dyad_extremes, build_score
from probdem.analysis.solvers import row_blocks


def test_dyad_extremes_equal_the_extremes_of_each_draw(make_grid):
    rng, keys = np.random.default_rng(0), make_grid(10, 3)
    # Some rows are constant or tied, and the ranges of some pairs are disjoint.
    values = rng.integers(4, size=(30, 1)) + rng.random((30, 7)) * rng.choice([0, 1, 5], (30, 1))
    measure = probdem.Draws("s", keys, values, error="row")
    first, second = rng.integers(-1, 30, size=(2, 400))
    rows = np.flatnonzero((first >= 0) & (second >= 0))
    weights = rng.normal(size=(2, len(rows)))
    scores = build_dyad_extremes(build_score(measure, first), build_score(measure, second))
    for score, combine in zip(scores, (np.minimum, np.maximum), strict=True):
        expected = combine(values[first[rows]], values[second[rows]])
        assert np.isnan(np.delete(score.mean, rows)).all()
        np.testing.assert_allclose(score.mean[rows], expected.mean(axis=1), rtol=1e-14)
        actual = score.take(rows).compute_weighted_sums(weights, 5)
        np.testing.assert_allclose(actual, weights @ expected[:, :5], atol=1e-11)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ s + z", {"vcov": "robust"}),
        ("y ~ s + z | cow[year] + year", {"vcov": "iid"}),
        ("y ~ s + I(s^2) + z | cow + year", {"cluster": ["cow", "year"], "weights": "w"}),
    ],
)
def test_fit_does_not_depend_on_block_sizes(simulated_panel, monkeypatch, formula, options):
    monkeypatch.setattr(score_error, "BLOCK_CELLS", 1)
    expected = probdem.regress(formula, simulated_panel, **options).tidy()
    monkeypatch.setattr(row_blocks, "BLOCK_CELLS", 500)
    monkeypatch.setattr(score_error, "MAX_STORED_CELLS", 1)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    actual = probdem.regress(formula, simulated_panel, **options).tidy()
    for column in ("estimate", "std_error"):
        np.testing.assert_allclose(actual[column], expected[column], rtol=1e-9)


@pytest.mark.filterwarnings("ignore::probdem.AnalysisWarning")
@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("event ~ s * z | cow + year", "logit"),
        ("event ~ s * year + s:I(year^2) + I(year^2)", "logit"),
        ("event ~ I(s + 1e6) + z + offset(w) | cow[year]", "logit"),
        ("event ~ s + z + factor(cow) | year", "probit"),
        ("event ~ s + z | region", "cloglog"),
        ("I(count * 1e9) ~ s + z | cow + year", "poisson"),
    ],
)
def test_single_precision_batches_equal_the_general_solver(
    simulated_panel, monkeypatch, formula, family
):
    solve_batch, batches = GlmBatchSolver.solve_batch, []

    def record_batch(solver, draws):
        batches.append(solve_batch(solver, draws))
        return batches[-1]

    tables = []
    for solver in (record_batch, lambda *_: None):
        monkeypatch.setattr(GlmBatchSolver, "solve_batch", solver)
        options = {"family": family, "method": "composition", "weights": "w"}
        tables.append(probdem.regress(formula, simulated_panel, **options).tidy())
    actual, expected = (table.dropna(subset="std_error") for table in tables)
    assert batches and all(batches)
    differences = (actual["estimate"] - expected["estimate"]) / expected["std_error"]
    np.testing.assert_allclose(differences, 0, atol=1e-4)
    np.testing.assert_allclose(actual["std_error"], expected["std_error"], rtol=1e-4)


def test_single_precision_sums_are_accurate_over_many_rows():
    values = np.random.default_rng(0).normal(size=(1_000_000, 2)).astype(np.float32)
    expected = (values.astype(float) ** 2).sum(axis=0)
    np.testing.assert_allclose(_sum_products(values, values), expected, rtol=1e-5)

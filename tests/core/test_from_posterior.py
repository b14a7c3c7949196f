import numpy as np
import pandas as pd
import pytest
from arviz_base import extract, from_dict
from assertions import assert_raises_code, assert_warns_code

from probdem import Draws

pytestmark = pytest.mark.filterwarnings("error")

KEYS = pd.DataFrame({"unit": list("lkjihgfedcba"), "year": 2000})
CHAINS = np.arange(12) + np.random.default_rng(0).normal(size=(2, 50, 12)).round(4)
EXPECTED = CHAINS.reshape(100, 12).T
GRID = CHAINS.reshape(2, 50, 3, 4)
GRID_KEYS = pd.DataFrame({"unit": ["c", "a"], "year": [2001, 2003], "i": [3, 1], "t": [2, 4]})


def build_measure(posterior, keys=KEYS, **options):
    return Draws.from_posterior("mine", keys, posterior, variable="theta", error="row", **options)


def write_chains(directory, chains=CHAINS, settings=(), leading_row_count=0, divergent=0):
    for number, chain in enumerate(chains, 1):
        table = pd.DataFrame(np.vstack([np.full((leading_row_count, 12), 99.0), chain]))
        table.columns = [f"theta.{index}" for index in range(1, 13)]
        table = table.assign(theta_raw=0, divergent__=divergent)
        comments = "".join(f"#   {setting}\n" for setting in settings)
        text = f"{comments}{table.to_csv(index=False)}# Elapsed Time: 1 second\n"
        (directory / f"output_{number}.csv").write_text(text, encoding="utf-8")
    return directory


@pytest.mark.parametrize(
    ("settings", "leading_row_count"),
    [
        (["num_warmup = 10", "save_warmup = false (Default)"], 0),
        (["num_warmup = 10", "save_warmup = true", "thin = 3"], 4),
        (["warmup=10", "save_warmup=1"], 10),
        (["num_warmup = 10", "save_warmup = true", "algorithm = fixed_param"], 0),
        (["method = variational"], 1),
    ],
)
def test_csv_files_are_read_without_leading_rows(tmp_path, settings, leading_row_count):
    write_chains(tmp_path, CHAINS, settings, leading_row_count)
    for posterior in (tmp_path, str(tmp_path / "output_*.csv"), sorted(tmp_path.iterdir())):
        np.testing.assert_array_equal(build_measure(posterior).values, EXPECTED)


def test_invalid_csv_files_are_rejected(tmp_path):
    with assert_raises_code("file_not_found", tmp_path):
        build_measure(tmp_path)
    with assert_raises_code("invalid_draws", "output_2.csv", 49):
        build_measure(write_chains(tmp_path, [CHAINS[0], CHAINS[1, 1:]]))
    with assert_raises_code("invalid_draws", "mode"):
        build_measure(write_chains(tmp_path, settings=["method = optimize"]))
    with assert_raises_code("unknown_variable", "'mine'", "theta, theta_raw"):
        Draws.from_posterior("mine", KEYS, write_chains(tmp_path), error="row")
    (tmp_path / "output_1.csv").write_text("theta.1\ntext\n", encoding="utf-8")
    with assert_raises_code("unreadable_file", "output_1.csv"):
        build_measure(tmp_path)


def test_cmdstanpy_fit_and_its_files_give_the_same_matrix_elements(tmp_path):
    from cmdstanpy import CmdStanModel

    (tmp_path / "model.stan").write_text(
        """parameters { real z; } model { z ~ std_normal(); }
        generated quantities {
          matrix[3, 4] theta;
          for (i in 1:3) for (t in 1:4) theta[i, t] = normal_rng(10 * i + t, 0.01);
        }""",
        encoding="utf-8",
    )
    model = CmdStanModel(stan_file=tmp_path / "model.stan")
    options = {"iter_warmup": 200, "iter_sampling": 300, "thin": 3, "save_warmup": True}
    fit = model.sample(
        chains=2, seed=1, output_dir=tmp_path / "fit", show_progress=False, **options
    )
    from_fit = build_measure(fit, GRID_KEYS, index=["i", "t"])
    assert from_fit.n_draws == 200
    np.testing.assert_allclose(from_fit.mean, [32, 14], atol=0.01)
    from_files = build_measure(tmp_path / "fit", GRID_KEYS, index=["i", "t"])
    np.testing.assert_allclose(from_files.values, from_fit.values, rtol=1e-14)
    with assert_raises_code("invalid_draws", "mode"):
        build_measure(model.optimize(seed=1), GRID_KEYS, index=["i", "t"])


def test_arviz_objects_are_read():
    tree = from_dict({"posterior": {"theta": CHAINS, "sigma": CHAINS[..., 0]}})
    array = tree.posterior["theta"]
    for posterior in (tree, tree.posterior.dataset, array, array.T, extract(tree)):
        np.testing.assert_array_equal(build_measure(posterior).values, EXPECTED)
    with assert_raises_code("invalid_draws", "chain"):
        build_measure(array.mean(["chain", "draw"]))


def test_arviz_coordinates_are_matched_to_keys():
    coordinates = {"unit": ["a", "b", "c"], "year": range(2000, 2004)}
    tree = from_dict(
        {"posterior": {"theta": GRID}}, coords=coordinates, dims={"theta": list(coordinates)}
    )
    draws = build_measure(tree, GRID_KEYS[["unit", "year"]])
    np.testing.assert_array_equal(draws.values, EXPECTED[[9, 3]])


def test_table_columns_are_ordered_by_index():
    table = pd.DataFrame(EXPECTED.T, columns=[f"theta[{index}]" for index in range(1, 13)])
    draws = build_measure(table.sort_index(axis=1), fit_name="joint", date="1 January")
    np.testing.assert_array_equal(draws.values, EXPECTED)
    assert (draws.posterior, draws.date) == (("joint",), "1 January")
    with assert_raises_code("invalid_draws", "weighted"):
        build_measure(table.assign(**{".log_weight": 0.0}))


@pytest.mark.parametrize(
    ("keys", "index", "code", "value"),
    [
        (KEYS, None, "missing_argument", "2 dimensions"),
        (GRID_KEYS, "i", "invalid_argument", "2 dimensions"),
        (GRID_KEYS, ["i", "x"], "unknown_column", "x"),
        (GRID_KEYS, ["i", "t"], "invalid_key", "theta[3,2]"),  # ArviZ's default starts at 0
        (GRID_KEYS.assign(i=1, t=1), ["i", "t"], "duplicate_key", "theta[1,1]"),
        (GRID_KEYS.to_numpy(), ["i", "t"], "invalid_key", "ndarray"),
    ],
)
def test_matrix_layout_is_never_guessed(keys, index, code, value):
    with assert_raises_code(code, value):
        build_measure(from_dict({"posterior": {"theta": GRID}}), keys, index=index)


def test_permuted_labels_require_index():
    table = pd.DataFrame(EXPECTED.T, columns=[f"theta[{unit}]" for unit in sorted(KEYS["unit"])])
    with assert_raises_code("missing_argument", "unit"):
        build_measure(table)
    np.testing.assert_array_equal(build_measure(table, index="unit").values, EXPECTED[::-1])


def test_wrong_length_and_type_are_rejected(tmp_path):
    with assert_raises_code("invalid_draws", "12 elements", "11 rows"):
        build_measure(write_chains(tmp_path), KEYS[1:])
    with assert_raises_code("invalid_argument", "ndarray"):
        build_measure(CHAINS)


def test_opposite_signs_and_divergences_warn(tmp_path):
    with assert_warns_code("poor_convergence", "11 of 12"):
        build_measure(write_chains(tmp_path, [CHAINS[0], -CHAINS[1]]))
    with assert_warns_code("poor_convergence", "100 divergent"):
        build_measure(write_chains(tmp_path, divergent=1))
    statistics = {"diverging": np.eye(2, 50, dtype=bool)}
    with assert_warns_code("poor_convergence", "2 divergent"):
        build_measure(from_dict({"posterior": {"theta": CHAINS}, "sample_stats": statistics}))

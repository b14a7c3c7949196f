import numpy as np
import pandas as pd
import pytest
from assertions import assert_raises_code

from probdem import Draws
from probdem.draws.joint import group_by_posterior
from probdem.tables import read_table

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {"firm": np.repeat(list("abcdefghijklmnopqrst"), 15), "year": [*range(15)] * 20}
)
TABLE["m"] = 1 / (1 + np.exp(RNG.normal(size=(20, 15)).cumsum(axis=1).ravel() / 2))
TABLE["s"] = RNG.uniform(0.1, 0.6, 300) * np.sqrt(TABLE["m"] * (1 - TABLE["m"]))
TABLE = TABLE.assign(
    low=TABLE["m"] - 1.644854 * TABLE["s"], high=TABLE["m"] + 1.644854 * TABLE["s"]
)
KEY_OPTIONS = {"country": "firm", "system": "unit"}
INTERVAL = {"sd": None, "lower": "low", "upper": "high", "level": 0.9}


def build_measure(table=TABLE, name="x", **options):
    return Draws.from_summary(name, table, **{"mean": "m", "sd": "s"} | KEY_OPTIONS | options)


def replace_cell(column, value, row=6):
    """Also blank the first score, so that row numbers must refer to the unfiltered table."""
    table = TABLE.astype({column: object})
    table.loc[0, "m"], table.loc[row, column] = np.nan, value
    return table


@pytest.mark.parametrize("scale", [None, (0, 1), (0, None), (-np.inf, 1)])
def test_draws_match_published_moments_within_scale(scale):
    measure = build_measure(scale=scale, draws=2000)
    assert measure.mean == pytest.approx(TABLE["m"], abs=1e-12)
    assert np.mean(measure.values.std(axis=1) / TABLE["s"]) == pytest.approx(1, abs=0.01)
    low, high = scale or (None, None)
    assert (measure.values.min() >= 0, measure.values.max() <= 1) == (low == 0, high == 1)


def test_mean_at_scale_bound_gives_constant_draws():
    table = TABLE.assign(m=np.r_[0, 1, TABLE["m"][2:]])
    assert build_measure(table, scale=(0, 1)).values[:2] == pytest.approx(
        np.repeat([[0], [1]], 200, 1)
    )


def test_interval_bounds_are_equivalent_to_sd():
    assert build_measure(**INTERVAL).values == pytest.approx(build_measure().values, abs=1e-6)


def test_error_autocorrelation_matches_persistence_across_gaps():
    measure = build_measure(TABLE[TABLE["year"] != 2], persistence=0.7, draws=2000)
    correlations = np.corrcoef(measure.values[:15])
    assert correlations[[0, 1, 13], [1, 2, 14]] == pytest.approx([0.7, 0.49, 0], abs=0.05)


def test_draws_depend_on_name_and_seed_but_not_row_order():
    measure, shuffled = build_measure(), build_measure(TABLE.sample(frac=1, random_state=1))
    assert measure.keys.equals(shuffled.keys)
    assert np.array_equal(measure.values, shuffled.values)
    assert not np.allclose(measure.values, build_measure(seed=1).values)
    assert group_by_posterior([[measure], [build_measure(name="other")]])[measure] == {measure}


def test_persistence_is_recovered_from_random_walk_posterior():
    years = np.arange(80)
    prior = 1 + 0.1 * np.minimum.outer(years, years)
    posterior = np.linalg.inv(np.linalg.inv(prior) + np.eye(80))
    items = RNG.multivariate_normal(np.zeros(80), prior + np.eye(80), 100)
    table = pd.DataFrame({"firm": np.arange(100).repeat(80), "year": np.tile(years, 100)})
    table = table.assign(m=(items @ posterior).ravel(), s=np.tile(posterior.diagonal() ** 0.5, 100))
    actual = build_measure(table, draws=20).published.random_walk_persistence
    assert actual == pytest.approx(posterior[40, 41] / posterior[40, 40], abs=0.02)
    with assert_raises_code("implausible_error_model", 0.5, 0.9):
        build_measure(table, kind="classical", persistence=0.5)


@pytest.mark.parametrize(
    ("table", "options", "code", "values"),
    [
        (replace_cell("s", -0.1), {}, "invalid_summary", ["row 7 (firm a, year 6)", -0.1]),
        (replace_cell("s", np.nan), {}, "invalid_summary", ["row 7", "sd"]),
        (replace_cell("s", np.inf), {}, "invalid_summary", ["row 7", "sd"]),
        (replace_cell("s", "n/a"), {}, "non_numeric_column", ["row 7", "'n/a'"]),
        (replace_cell("low", 2), INTERVAL, "invalid_summary", ["row 7", "lower"]),
        (replace_cell("high", None), INTERVAL, "invalid_summary", ["row 7", "bound"]),
        (replace_cell("year", 3), {}, "duplicate_key", ["unit a, year 3", "row 7", "row 4"]),
        (replace_cell("m", 1.2), {"scale": (0, 1)}, "invalid_summary", ["row 7", 1.2, "scale"]),
        (TABLE.assign(m=100 * TABLE["m"]), INTERVAL, "invalid_summary", ["row 1", "bounds"]),
        (TABLE, INTERVAL | {"level": None}, "invalid_argument", ["level", None]),
        (TABLE, INTERVAL | {"level": 90}, "invalid_argument", ["level", 90]),
        (TABLE, INTERVAL | {"lower": 0, "upper": 1}, "invalid_argument", ["scale=(0, 1)"]),
        (TABLE, {"lower": "low"}, "conflicting_arguments", ["sd", "lower"]),
        (TABLE, {"sd": None}, "missing_argument", ["sd", "lower"]),
        (TABLE, {"scale": (1, 0)}, "invalid_argument", ["scale", (1, 0)]),
        (TABLE, {"kind": "static"}, "invalid_argument", ["dynamic", "independent", "classical"]),
        (TABLE, {"persistence": 80}, "invalid_argument", ["persistence", 80]),
        (TABLE, {"sd": "se"}, "unknown_column", ["'se'"]),
        (TABLE.assign(s=0), {}, "invalid_summary", ["sd", 0]),
        (TABLE.assign(m=np.nan), {}, "no_rows", []),
    ],
)
def test_invalid_summary_is_rejected(table, options, code, values):
    with assert_raises_code(code, *values):
        build_measure(table, **options)


def to_wide_table(values):
    return TABLE[["firm", "year"]].join(pd.DataFrame(values).add_prefix("_").add_suffix("_g"))


def to_long_table(table):
    return table.melt(["firm", "year"], var_name="draw")


def test_wide_and_long_forms_give_equal_draws():
    values = build_measure(persistence=0.8, draws=20).values[:, :9]
    from_wide = Draws.from_table("g", to_wide_table(values)[::-1], values="_*_g", **KEY_OPTIONS)
    shuffled = to_long_table(to_wide_table(values)).sample(frac=1, random_state=1)
    from_long = Draws.from_table("g", shuffled, values="value", draw="draw", **KEY_OPTIONS)
    assert np.array_equal(from_wide.values, values)
    assert np.array_equal(from_long.values, values)
    assert from_long.published is None


def test_uncorrelated_draws_become_summary_unless_kind_is_dynamic():
    table = to_wide_table(build_measure(persistence=0, draws=20).values)
    assert Draws.from_table("g", table, values="_*", **KEY_OPTIONS).published.kind is None
    assert (
        Draws.from_table("g", table, values="_*", kind="dynamic", **KEY_OPTIONS).published is None
    )


def test_incomplete_or_duplicate_draws_are_rejected():
    table = to_wide_table(build_measure().values[:, :3])
    stacked = to_long_table(table)
    table.loc[6, "_1_g"] = np.nan
    with assert_raises_code("invalid_draws", "row 7 (firm a, year 6)", "2 of the 3"):
        Draws.from_table("g", table, values="_*", **KEY_OPTIONS)
    with assert_raises_code("invalid_draws", "row 7 (firm a, year 6)", "2 of the 3"):
        Draws.from_table("g", stacked.drop(306), values="value", draw="draw", **KEY_OPTIONS)
    with assert_raises_code("duplicate_key", "row 901"):
        Draws.from_table("g", pd.concat([stacked] * 2), values="value", draw="draw", **KEY_OPTIONS)
    with assert_raises_code("invalid_argument", "values", "'value'"):
        Draws.from_table("g", stacked, values="value", **KEY_OPTIONS)


@pytest.mark.parametrize("draw_names", [["g_1", "g_2", "g_10"], ["g_a", "g_b", "g_c"]])
@pytest.mark.parametrize("pattern", ["g_*", "*"])
def test_pattern_omits_statistics_and_keys(draw_names, pattern):
    values = RNG.normal(size=(len(TABLE), 3))
    table = TABLE[["firm", "year"]].join(pd.DataFrame(values, columns=draw_names))
    table = table.assign(g_se=1.0, g_mean=0.0, g_q05=-2.0, g_q95=2.0)
    assert np.array_equal(
        Draws.from_table("g", table, values=pattern, **KEY_OPTIONS).values, values
    )


def test_pattern_ignores_case_unless_a_column_matches_exactly():
    table = TABLE.assign(**{"Draw 1": 1.0, "DRAW_2": 2.0, "Draw_SE": 9.0})
    assert Draws.from_table("g", table, values="draw_*", **KEY_OPTIONS).values[0].tolist() == [1, 2]
    table = table.assign(draw_1=3.0, draw_2=4.0)
    assert Draws.from_table("g", table, values="draw_*", **KEY_OPTIONS).values[0].tolist() == [3, 4]


def test_ambiguous_cell_is_rejected_in_a_column_that_matches_a_pattern(tmp_path):
    (path := tmp_path / "draws.csv").write_text('year,Draw_1\n2000,"1,234"\n', encoding="utf-8")
    with assert_raises_code("ambiguous_value", "Draw_1"):
        read_table(path, used=["year", "draw_*"])


def test_pattern_that_matches_another_series_is_rejected():
    table = TABLE.assign(g_1=TABLE["m"], g_2=TABLE["s"], g_market_1=1.0)
    with assert_raises_code("invalid_draws", "g_market_1"):
        Draws.from_table("g", table, values="g_*", **KEY_OPTIONS)
    assert Draws.from_table("g", table, values="g_[0-9]*", **KEY_OPTIONS).n_draws == 2

"""R models from Python."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from assertions import assert_raises_code, assert_warns_code
from hypothesis import given, settings
from hypothesis import strategies as st

import probdem
from probdem.rbridge import installer, wire

STATES = [2, 20, 40, 41, 42, 70, 90, 91, 92, 93, 94, 95, 100, 101, 130, 135]


@pytest.fixture(scope="module")
def panel():
    keys = pd.MultiIndex.from_product([STATES, range(1991, 2001)], names=["cow", "year"])
    keys, rng = keys.to_frame(index=False), np.random.default_rng(2)
    truth, noise, x, error = rng.normal(size=(4, len(keys)))
    values = 0.8 * (truth + noise / 2)[:, None] + rng.normal(0, 0.2**0.5, (len(keys), 20))
    data = keys.assign(x=x + truth / 2, y=truth + x + error, time=rng.exponential(np.exp(-truth)))
    data.loc[3, "x"] = np.nan
    data.index = ["a", "b"] * (len(keys) // 2)
    draws = probdem.Draws("score", keys, values, error="row")
    return probdem.attach(data, draws, country="cow", system="cow")


def test_lm_matches_statsmodels_for_every_method(panel):
    fit = probdem.fit_r(panel, "function(d) lm(y ~ score + x, d)", calibrate="score ~ x")
    expected = probdem.fit(
        panel, lambda d: smf.ols("y ~ score + x", d).fit(), calibrate="score ~ x"
    )
    assert isinstance(fit, probdem.Fit)
    assert list(fit.params.index) == ["(Intercept)", "score", "x"]
    assert fit.nobs == expected.nobs == 159
    tables = [result.compare().drop(columns="term") for result in (fit, expected)]
    pd.testing.assert_frame_equal(*tables, rtol=0, atol=1e-10)


def test_cox_model_keeps_its_clusters_and_reports_progress(panel):
    steps = []
    code = "\\(d) survival::coxph(survival::Surv(time) ~ score + x, d, cluster = cow)"
    fit = probdem.fit_r(
        panel, code, method="composition", draws=4, progress=lambda *step: steps.append(step)
    )
    assert steps == [(1, 4), (2, 4), (3, 4), (4, 4)]
    assert fit.params["score"] > 0.3
    assert (fit.df < len(STATES) - 1).all()
    assert "clustered by cow" in fit.summary()


def test_rpy2_function_is_accepted(panel):
    from rpy2 import robjects

    fit = probdem.fit_r(panel, robjects.r("function(d) lm(y ~ score, d)"), method="mean")
    np.testing.assert_allclose(fit.params, smf.ols("y ~ score", panel.data).fit().params)


def test_r_errors_and_warnings_propagate_with_codes(panel):
    def fit_code(code, **options):
        return probdem.fit_r(panel, code, method="mean", **options)

    with assert_raises_code("model_function_failed", 'install.packages("absent.package")'):
        fit_code("function(d) absent.package::model(d)")
    with assert_raises_code("model_function_failed", "lm("):
        fit_code("function(d) lm(")
    with assert_raises_code("invalid_argument", 2):
        fit_code("1 + 1")
    with assert_raises_code("model_function_failed", "'x'"):
        fit_code("function(d) lm(y ~ score + x, d)", columns=["y"])
    with assert_raises_code("unknown_argument", "weights"):
        fit_code("function(d) lm(y ~ score, d)", weights="x")
    with assert_warns_code("model_function_warning", "1 of 1", "careful"):
        fit_code("function(d) { warning('careful'); lm(y ~ score, d) }")


@pytest.fixture(scope="module")
def round_trip():
    from probdem.rbridge.embedding import from_raw_vector, rinterface, to_raw_vector

    rinterface.initr()
    rinterface.baseenv["loadNamespace"](
        "probdem", **{"lib.loc": str(installer.ensure_private_library())}
    )
    repack_table = rinterface.evalr(
        "\\(x) unserialize(x) |> probdem:::unpack_table() |> probdem:::pack_table() |>"
        "probdem:::encode_message()"
    )

    def send_table(table):
        request = to_raw_vector(wire.encode_message(wire.pack_table(table)))
        return wire.unpack_table(wire.decode_message(from_raw_vector(repack_table(request))))

    return send_table


def make_optional(values):
    return st.none() | values


@settings(max_examples=40, deadline=None)
@given(
    st.lists(
        st.tuples(
            make_optional(st.floats(allow_nan=False)),
            make_optional(st.integers(-(2**31), 2**40)),
            make_optional(st.booleans()),
            make_optional(st.just("NA") | st.text(st.characters(min_codepoint=1, codec="utf-8"))),
            make_optional(st.sampled_from(["z", "a"])),
            make_optional(
                st.dates(pd.Timestamp("1800-01-01").date(), pd.Timestamp("2100-01-01").date())
            ),
        ),
        min_size=1,
        max_size=5,
    )
)
def test_table_round_trip_preserves_values_and_missingness(round_trip, rows):
    dtypes = [float, "Int64", "boolean", object, pd.CategoricalDtype(["z", "a"]), "datetime64[ms]"]
    columns = zip("nilté.", zip(*rows, strict=True), dtypes, strict=True)
    table = pd.DataFrame({name: pd.Series(values, dtype=dtype) for name, values, dtype in columns})
    result = round_trip(table)

    def to_cells(frame):
        return frame.astype(object).where(frame.notna(), None).to_dict("list")

    assert to_cells(result) == to_cells(table)
    assert list(result["é"].cat.categories) == ["z", "a"]

import warnings

import numpy as np
import pandas as pd
import pytest
from assertions import assert_raises_code, assert_warns_code
from hypothesis import given
from hypothesis import strategies as st

import probdem
from probdem import countries

pytestmark = pytest.mark.filterwarnings("ignore::probdem.AnalysisWarning")


def make_encoded_measure(keys, name="s", **options):
    """Return draws that encode their row and draw: cow * 10,000 + year + draw / 10."""
    keys = pd.DataFrame(keys, columns=["cow", "year"])
    values = (keys["cow"] * 10_000 + keys["year"]).to_numpy()[:, None] + np.arange(3) / 10
    return probdem.Draws(name, keys, values, error="row", **options)


ALL_STATES = make_encoded_measure(countries.build_state_years(1980, 2010))


def attach_rows(rows, system="cow", measure=ALL_STATES, **options):
    data = pd.DataFrame(rows, columns=["c", "year"])
    return probdem.attach(data, measure, country="c", system=system, **options)


def decode_keys(panel, column="s"):
    values = panel.draw(0)[column]
    return [None if np.isnan(value) else divmod(round(value), 10_000) for value in values]


@given(
    st.lists(st.tuples(st.sampled_from([2, 255, 260, 679, 345, 1, None]), st.integers(1975, 2015))),
    st.randoms(),
)
def test_attach_preserves_rows_and_index(rows, random):
    index = [random.randrange(5) for _ in rows]
    data = pd.DataFrame(rows, columns=["c", "year"], index=index)
    original = data.copy()
    panel = probdem.attach(data, ALL_STATES, country="c", system="cow", lags=[1], leads=[2])
    pd.testing.assert_frame_equal(panel.data[["c", "year"]], original)
    pd.testing.assert_frame_equal(data, original)
    assert all(key in (None, row) for key, row in zip(decode_keys(panel), rows, strict=True))
    assert panel.audit()["row"].tolist() == np.flatnonzero(panel.data["s"].isna()).tolist()


@pytest.mark.parametrize(
    ("system", "code", "year", "cow"),
    [
        ("cow", 260, 1985, 260),
        ("cow", "255", 1995, 255),
        ("cow", 265.0, "1985", 265),
        ("gw", 260, 1995.0, 255),
        ("iso2", "NA", 2000, 565),
        ("iso3", "zaf", 2000, 560),
        ("vdem", 77, 2000, 255),
        ("name", "Germany, East", 1985, 265),
        ("name", "Côte d'Ivoire", 1985, 437),
        ("name", "Niger", 1985, 436),
    ],
)
def test_each_system_matches_by_code_and_year(system, code, year, cow):
    assert decode_keys(attach_rows([(code, year)], system)) == [(cow, int(year))]


def test_audit_gives_reason_for_each_unmatched_row():
    autocracies = make_encoded_measure([(710, 1990), (710, 2000)], scope="autocracies")
    rows = [(None, 2000), (710, None), (1, 2000), (265, 2000), (710, 2005), (2, 1995), (710, 2000)]
    assert attach_rows(rows, measure=autocracies).audit()["reason"].tolist() == [
        "missing key",
        "missing key",
        "unknown code",
        "state did not exist",
        "outside coverage",
        "not an autocracy",
    ]


def test_keys_are_read_from_index():
    data = pd.DataFrame({"c": [2, 20], "year": 2000}).set_index(["c", "year"])
    panel = probdem.attach(data, ALL_STATES, country="c", system="cow")
    assert decode_keys(panel) == list(panel.data.index)


def test_ambiguous_name_lists_candidates():
    (hint,) = attach_rows([("Korea", 2000)], "name").audit()["hint"]
    assert "North Korea" in hint and "South Korea" in hint


def test_warning_suggests_another_system():
    with assert_warns_code("unmatched_rows", "1 of 2", "'cow'", "'gw'"):
        panel = attach_rows([(255, 1995), (2, 1995)], "gw")
    hint = panel.audit()["hint"].iloc[0]
    assert all(value in hint for value in ("255", "COW", "Germany", "1995"))


def test_no_warning_when_all_rows_match():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert attach_rows([(2, 1980)], lags=1).audit().empty


def test_lags_are_looked_up_in_measure_within_draw():
    measure = make_encoded_measure([(2, 1990), (2, 1991), (2, 1994), (20, 1993)])
    panel = attach_rows(
        [(2, 1994), (2, 1992), (20, 1993), (2, 1991)], measure=measure, lags=1, leads=2
    )
    assert decode_keys(panel, "s_lag1") == [None, (2, 1991), None, (2, 1990)]
    assert decode_keys(panel, "s_lead2") == [None, (2, 1994), None, None]
    assert panel.draw(2)["s_lag1"].iloc[3] == pytest.approx(21990.2)
    assert panel.audit("s_lag1")["row"].tolist() == [0, 2]


def test_lags_follow_lineage_but_not_predecessor_states():
    panel = attach_rows([(255, 1991), (679, 1990), (316, 1993), (260, 1989)], lags=2, leads=2)
    assert decode_keys(panel, "s_lag2") == [(260, 1989), (678, 1988), None, (260, 1987)]
    assert decode_keys(panel, "s_lead2")[3] == (255, 1991)
    assert panel.audit("s_lag2")["reason"].tolist() == ["state did not exist"]


def test_user_measure_may_cover_nonstate_units():
    panel = attach_rows(
        [(5001, 2000), (5001, 2003), (265, 2000)],
        measure=make_encoded_measure([(5001, 2000), (265, 2000)]),
    )
    assert decode_keys(panel) == [(5001, 2000), None, (265, 2000)]
    assert panel.audit()["reason"].tolist() == ["outside coverage"]


def test_dyad_extremes_are_computed_within_draw():
    keys = pd.DataFrame({"cow": [2, 20], "year": 2000})
    measure = probdem.Draws("s", keys, [[0, 1], [1, 0]], error="row")
    data = pd.DataFrame({"a": [2, 20, 2], "b": [20, 2, 1], "year": 2000})
    panel = probdem.attach(data, measure, country=("a", "b"), system="cow")
    assert panel.latent == ["s_1", "s_2", "s_min", "s_max"]
    expected = [[0.5, 0.5, 0, 1], [0.5, 0.5, 0, 1], [0.5, np.nan, np.nan, np.nan]]
    np.testing.assert_array_equal(panel.data[panel.latent], expected)
    assert panel.audit()[["row", "column", "reason"]].values.tolist() == [
        [2, "s_2", "unknown code"]
    ]


@pytest.mark.parametrize(
    ("rows", "options", "code", "value"),
    [
        ([(970, 2000)], {"system": None}, "missing_argument", "iso3"),
        ([(2, 2000)], {"system": "fips"}, "invalid_argument", "fips"),
        ([("United States", 2000)], {}, "wrong_country_system", "United States"),
        ([(2, 2000.5)], {}, "invalid_year", 2000.5),
        ([(2, 20000101)], {}, "invalid_year", "row 1"),
        ([(2, "2000/01")], {}, "non_numeric_column", "2000/01"),
        ([(2, "1990s")], {}, "non_numeric_column", "1990s"),
        ([(2, 2000)], {"year": "Year"}, "unknown_column", "year"),
        ([(2, 2000)], {"lags": [-1]}, "invalid_argument", -1),
        ([(2, 2000)], {"leads": 1990}, "invalid_argument", 1990),
        ([(2, 2000)], {"measure": [ALL_STATES, ALL_STATES]}, "duplicate_column", "column s"),
        (
            [(2, 2000)],
            {"measure": make_encoded_measure([(2, 2000)], "c")},
            "duplicate_column",
            "column c",
        ),
    ],
)
def test_invalid_input_raises_its_code(rows, options, code, value):
    with assert_raises_code(code, value):
        attach_rows(rows, **options)


def test_rows_stay_aligned_with_draws():
    panel = attach_rows([(2, 2000), (20, 2001), (40, 2002)])
    assert decode_keys(panel.take([2, 0])) == [(40, 2002), (2, 2000)]
    assert decode_keys(panel.take(panel.data["year"] > 2001)) == [(40, 2002)]
    assert list(panel.with_data(pd.DataFrame({"x": [1, 2, 3]})).data) == ["x", "s"]
    with assert_raises_code("misaligned_panel", "column s"):
        panel.with_data(panel.data[::-1])
    panel.data["s"] *= 2
    with assert_raises_code("misaligned_panel", "column s"):
        probdem.regress("year ~ s", panel)


def test_reordered_rows_and_numeric_masks_are_rejected():
    frame = pd.DataFrame({"c": [2, 20, 2, 20], "year": [1990, 1990, 1991, 1991], "y": [1, 3, 2, 5]})
    panel = probdem.attach(frame, "democracy", country="c", system="cow")
    assert panel.with_data(frame.astype({"c": str})).data["y"].tolist() == [1, 3, 2, 5]
    for order, column in [([1, 0, 3, 2], "c"), ([2, 3, 0, 1], "year")]:
        with assert_raises_code("misaligned_panel", f" {column} "):
            panel.with_data(frame.iloc[order].reset_index(drop=True))
    with assert_raises_code("misaligned_panel"):
        panel.take((frame["year"] > 1990)[::-1])
    with assert_raises_code("invalid_argument"):
        panel.take((frame["year"] > 1990).astype(int))
    duplicated = panel.take([0, 1, 2, 3, 0, 1, 2, 3])
    with assert_warns_code("duplicate_rows", 4):
        probdem.regress("y ~ democracy", duplicated, vcov="robust", method="mean")


def test_measure_with_codes_of_another_system_warns():
    measure = make_encoded_measure([(2, 2015), (818, 2015)])  # 818 is Polity's code for Vietnam
    with assert_warns_code("suspect_country_system", 818, "polity"):
        attach_rows([(2, 2015)], measure=measure)

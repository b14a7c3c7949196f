"""Country and year formats, from a table or a file to the attached scores."""

import datetime
import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from assertions import assert_raises_code, assert_warns_code
from typer.testing import CliRunner

import probdem
from probdem import countries
from probdem.cli import app
from probdem.tables import read_table

pytestmark = pytest.mark.filterwarnings("ignore::probdem.AnalysisWarning")
NAMES = ["Brazil", "Chile", "Ghana", "India", "Kenya", "Peru", "Poland", "Spain"]
REFERENCE = pd.DataFrame([(n, y) for n in NAMES for y in (1985, 1992, 2004)], columns=["c", "year"])
REFERENCE["y"] = np.random.default_rng(0).normal(size=len(REFERENCE)).round(3)


def make_indexed_measure(keys, **options):
    """Return a measure whose mean is its row index."""
    values = np.arange(len(keys))[:, None] + [-1, 1]
    return probdem.Draws("s", keys, values, error="row", **options)


STATES = countries.build_state_years(1980, 2020)
ALL_STATES = make_indexed_measure(STATES)


def attach_codes(codes, years, system, measure=ALL_STATES, **options):
    data = pd.DataFrame({"c": codes, "year": years})
    return probdem.attach(data, measure, country="c", system=system, **options)


def decode_states(panel):
    return [None if np.isnan(row) else STATES["cow"][int(row)] for row in panel.data["s"]]


def run_regress(path, system="name"):
    arguments = ["regress", str(path), "y ~ democracy + year", "--country", "c", "--system", system]
    result = CliRunner().invoke(
        app, [*arguments, "--json", "--method", "mean"], catch_exceptions=False
    )
    return json.loads(result.stdout)["terms"]


@pytest.fixture(scope="module")
def reference_terms(tmp_path_factory):
    REFERENCE.to_csv(path := tmp_path_factory.mktemp("clean") / "a.csv", index=False)
    return run_regress(path)


def test_value_labels_are_matched_as_names_not_codes(tmp_path, reference_terms):
    encoded = REFERENCE.assign(c=pd.factorize(REFERENCE["c"])[0] + 3)
    labels = {"c": dict(enumerate(NAMES, 3))}
    pyreadstat.write_dta(encoded, path := tmp_path / "a.dta", variable_value_labels=labels)
    assert run_regress(path) == reference_terms
    panel = probdem.attach(read_table(path), ALL_STATES, country="c", system="name")
    assert panel.with_data(encoded).data["s"].notna().all()
    with assert_raises_code("wrong_country_system", "Brazil", "Mexico", "--system name"):
        run_regress(path, "vdem")
    with assert_raises_code("wrong_country_system", 3):
        attach_codes(encoded["c"], 2000, "name")


@pytest.mark.parametrize(
    ("codes", "system", "values"),
    [
        (range(1, 11), "vdem", ["1 to 10"]),
        (range(1, 60), "cow", ["1 to 59"]),
        ([840, 124, 76, 152, 250, 276, 356, 392, 710], "cow", [7, 9, 124]),
        ([341, 348, 626], "cow", [348, "Montenegro", "system='polity'"]),
        ([2, 818], "gw", [818, "Vietnam", "system='polity'"]),
        ([260, 970, 971], "cow", ["Germany", "system='gw'"]),
        ([341, 345, 530], "polity", [345, "Serbia", "system='cow'"]),
    ],
)
def test_codes_of_another_system_are_rejected(codes, system, values):
    with assert_raises_code("wrong_country_system", *values):
        attach_codes(codes, 2015, system)


def test_polity_system_is_distinct_from_cow():
    polity = attach_codes([341, 348, 342, 626, 525, 529, 818], 2015, "polity")
    assert decode_states(polity) == [347, 341, 345, 625, 626, 530, 816]
    with assert_warns_code("unmatched_rows") as records:
        panel = attach_codes([347, 341, 2], [2000, 2015, 2015], "cow")
    assert decode_states(panel) == [None, 341, 2]
    assert "system" not in str(records[0].message)


def test_small_numbers_do_not_suggest_vdem():
    with assert_warns_code("unmatched_rows") as records:
        panel = attach_codes([5, 7, 9], 2000, "cow")
    assert "vdem" not in f"{records[0].message} {panel.audit()['hint'].tolist()}"


@pytest.mark.parametrize(
    "year",
    [
        *("1992 [YR1992]", "YR1992", "1992-01-01", "31.12.1992", "12/31/1992", "01jan1992"),
        *("1992Q4", datetime.date(1992, 6, 1), pd.Period("1992", "Y")),
        *(pd.Timestamp("1992-12-31"), pd.Timestamp("1992-01-01", tz="Asia/Tokyo")),
    ],
)
def test_year_formats_are_parsed(year):
    panel = attach_codes([2, 2], [year, None], "cow")
    assert STATES["year"][int(panel.data["s"][0])] == 1992
    assert panel.audit()["reason"].tolist() == ["missing key"]
    assert panel.with_data(panel.data).data["year"][0] == year


@pytest.mark.parametrize("form", ["{0} [YR{0}]", "{0}-01-01"])
def test_formatted_years_are_numeric_in_cli_formula(tmp_path, reference_terms, form):
    REFERENCE.assign(year=REFERENCE["year"].map(form.format)).to_csv(
        tmp_path / "a.csv", index=False
    )
    assert run_regress(tmp_path / "a.csv") == reference_terms


def test_extreme_year_is_outside_coverage():
    panel = attach_codes(2, [-10_000, -1, 2**20 + 2000, 2000, 2001], "cow")
    assert decode_states(panel) == [None, None, None, 2, 2]
    assert set(panel.audit()["reason"]) == {"outside coverage"}


def test_wide_format_is_rejected(tmp_path):
    REFERENCE.pivot(index="c", columns="year", values="y").to_csv(tmp_path / "a.csv")
    with assert_raises_code("wide_format", 1985, 2004, "reshape long"):
        run_regress(tmp_path / "a.csv")


@pytest.mark.filterwarnings("error::pandas.errors.PerformanceWarning")
def test_wide_pandas_and_arrow_tables_are_accepted():
    wide = pd.DataFrame(
        {**REFERENCE, **{f"v{n}": REFERENCE["y"] + n for n in range(120)}}, copy=False
    )
    for table in (wide, pa.table(wide)):
        assert len(probdem.attach(table, ALL_STATES, country="c", system="name").data) == len(wide)
    with assert_raises_code("invalid_argument", "numpy.ndarray"):
        probdem.attach(wide.to_numpy(), ALL_STATES, country="c", system="name")


def test_output_is_utf8_for_any_console_encoding(tmp_path):
    command = [sys.executable, "-c", "from probdem.cli import main; main()"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert "José" in subprocess.check_output([*command, "cite"], env=environment).decode()
    failed = subprocess.run([*command, "verify", "płodność"], env=environment, capture_output=True)
    assert failed.stderr.decode().startswith("probdem: error [file_not_found]")
    assert "płodność" in failed.stderr.decode()


def test_audit_reports_absence_reason_of_measure():
    audit = attach_codes(["Somalia", "Sweden"], 2005, "name", "eca", version="2.0.0").audit()
    absent = probdem.load("eca", version="2.0.0").absent.set_index(["cow", "year"])["reason"]
    assert audit["hint"].tolist() == [absent[520, 2005], absent[380, 2005]]


def test_vdem_keys_attach_to_themselves(sources):
    keys = sources.read_table("vdem")[["country_id", "year"]]
    panel = attach_codes(
        keys["country_id"], keys["year"], "vdem", make_indexed_measure(keys, system="vdem"), lags=1
    )
    assert panel.data["s"].tolist() == list(range(len(keys)))
    assert panel.data["s_lag1"].notna().sum() == len(keys.merge(keys.assign(year=keys.year + 1)))


@pytest.mark.parametrize(
    ("system", "codes", "spellings"),
    [
        ("unit", ["Bavaria", "Texas"], [" Bavaria", "Texas"]),
        ("unit", [1, 2], ["1", 2.0]),
        ("iso3", ["HKG", "UKR"], ["hkg", "UKR"]),
        ("name", ["Hong Kong", "Ukraine"], ["HONG KONG", "Ukraine"]),
        ("cow", [818, 1], [818, 1]),
    ],
)
def test_user_measure_is_matched_and_lagged_by_its_codes(system, codes, spellings):
    keys = pd.DataFrame({"id": np.repeat(codes, 2), "year": [1990, 1991] * 2})
    panel = attach_codes(
        [*spellings, spellings[1]],
        [1991, 1991, 1993],
        system,
        make_indexed_measure(keys, system=system),
        lags=1,
    )
    np.testing.assert_array_equal(panel.data[["s", "s_lag1"]], [[1, 0], [3, 2], [np.nan] * 2])
    assert panel.audit()["reason"].tolist() == ["outside coverage"]
    assert panel.countries.tolist() == [[0, 1, 1]]


def test_user_measure_in_another_system_is_matched_by_state():
    measure = make_indexed_measure(
        pd.DataFrame({"name": ["Burma", "Russia", "Soviet Union"], "year": 1985})
    )
    by_code = attach_codes(["MMR", "RUS"], 1985, "iso3", measure)
    np.testing.assert_array_equal(by_code.data["s"], [0, np.nan])
    assert "two rows for this state" in by_code.audit()["hint"].iloc[0]
    assert attach_codes(["Myanmar", "Soviet Union"], 1985, "name", measure).data["s"].tolist() == [
        0,
        2,
    ]
    assert measure.summary()["country"].tolist() == ["Myanmar", "Soviet Union", "Soviet Union"]
    with assert_raises_code("wrong_country_system", "unit"):
        attach_codes(["Burma"], 1985, "unit", measure)
    with assert_raises_code("duplicate_key", "rus", 1985, "row 2"):
        make_indexed_measure(pd.DataFrame({"iso3": ["RUS", "rus"], "year": 1985}))

import numpy as np
import pandas as pd
import pytest
from assertions import assert_raises_code
from typer.testing import CliRunner

import probdem
from probdem.cli import app
from probdem.estimation import democracy
from probdem.estimation.democracy import specs
from probdem.estimation.democracy.design import build_term_table
from probdem.estimation.estimate import Estimate
from probdem.publishing import publish_estimates

PAPER = democracy.specification("paper")


@pytest.mark.parametrize(
    ("term", "code"),
    [
        ("{open('FILE', 'w')}", "unknown_function"),
        ("I(__import__('pathlib').Path('FILE').touch())", "unknown_function"),
        ("I(gdp_pc.to_csv('FILE'))", "unknown_function"),
        ("`open('FILE', 'w')`", "invalid_formula"),
        ("log([open('FILE', 'w') for _ in gdp_pc])", "unknown_function"),
        ("I((lambda: open('FILE', 'w'))())", "unknown_function"),
        ("Q('gdp_pc')", "unknown_function"),
        ("I(9**9**9)", "syntax_error"),
    ],
)
def test_formula_cannot_execute_code(term, code, tmp_path):
    with assert_raises_code(code, "leader"):
        PAPER.replace(leader=f"military + {term.replace('FILE', str(tmp_path / 'ran'))}")
    assert not (tmp_path / "ran").exists()


def test_formula_evaluates_arithmetic_terms():
    spec = PAPER.replace(leader="a * log(b) + I(b**2) + I(b > 1)")
    table = build_term_table(spec, pd.DataFrame({"a": [3, 1], "b": [np.e, 1]}), "leader")
    assert table.iloc[0].tolist() == pytest.approx([1, 3, 1, np.e**2, 1, 3])
    with assert_raises_code("non_finite_term", "log(b)", "leader", "cow 2"):
        build_term_table(spec, pd.DataFrame({"cow": [2], "a": [3], "b": [0]}), "leader")


@pytest.mark.parametrize(
    ("text", "code", "value"),
    [
        ('based_on = "paper"', "missing_argument", "name"),
        ('name = "mine"', "missing_argument", "voter_manipulation"),
        ('name = "mine"\nbased_on = "papr"', "invalid_argument", "'papr'"),
        ("name = mine", "unreadable_file", "spec.toml"),
        ("leadr = '1'", "unknown_key", "'leadr'"),
        ("leader = 'y ~ military'", "invalid_formula", "'y ~ military'"),
        ("leader = 'military - 1'", "invalid_formula", "'military - 1'"),
        ("leader = 'military +'", "syntax_error", "leader"),
        ("sample = [2008, 1945]", "invalid_argument", "[2008, 1945]"),
        ("anchors = 'paper'", "invalid_argument", "anchors"),
        ("prior_sd = 0", "invalid_argument", "prior_sd"),
        ("prior_sd = {leader = 1}", "invalid_argument", "{'leader': 1}"),
        ("prior_sd = true", "invalid_argument", "True"),
        ("draws = '500'", "invalid_argument", "'500'"),
        ("strategic = 1", "invalid_argument", "strategic"),
        ("leader = 3", "invalid_argument", "leader"),
        ("self = 1", "unknown_key", "'self'"),
        ("warnings = ['doubts']", "conflicting_arguments", "path"),
        ("vdem = true", "conflicting_arguments", "path"),
        ("detection = 0.5", "invalid_argument", "detection"),
        ("path = true\nwarnings = ['doubt']", "invalid_argument", "['doubt']"),
        ("covariates = 'absent.csv'", "file_not_found", "absent.csv"),
    ],
)
def test_invalid_file_raises_coded_error(text, code, value, tmp_path):
    if not text.startswith(("name", "based_on")):
        text = f'name = "mine"\nbased_on = "paper"\n{text}'
    (tmp_path / "spec.toml").write_text(text)
    with assert_raises_code(code, value):
        democracy.specification(tmp_path / "spec.toml")


def test_file_with_bom_and_crlf_is_parsed(tmp_path):
    (tmp_path / "spec.toml").write_bytes(b'\xef\xbb\xbfname = "mine"\r\nbased_on = "paper"\r\n')
    assert democracy.specification(tmp_path / "spec.toml").to_json() == PAPER.to_json() | {
        "name": "mine"
    }


@pytest.mark.parametrize(
    ("key", "columns", "code", "value"),
    [
        ("covariates", {"cow": [260], "year": [2000]}, "invalid_key", "Germany"),
        ("covariates", {"cow": ["USA"], "year": [2000]}, "invalid_key", "ISO3"),
        ("covariates", {"cow": [2, 2], "year": 2000}, "duplicate_key", "2000"),
        ("covariates", {"cow": [2]}, "unknown_column", "year"),
        (
            "elections",
            {"cow": [2], "date": "01/02/2000", "outcome": "stayed"},
            "invalid_value",
            "01/02/2000",
        ),
        (
            "elections",
            {"cow": [2], "date": "2000-02-01", "outcome": "won"},
            "invalid_value",
            "'won'",
        ),
    ],
)
def test_invalid_user_data_is_rejected(key, columns, code, value):
    with assert_raises_code(code, value):
        PAPER.replace(**{key: pd.DataFrame(columns)})


@pytest.mark.parametrize("name", specs.list_shipped_names())
def test_each_shipped_specification_has_a_sample(name, inputs):
    assert len(democracy.build_model(democracy.specification(name), inputs).elections) > 700


def test_build_model_applies_sample_and_anchors(inputs):
    elections = democracy.build_model(
        PAPER.replace(sample=(1980, 1999), anchors=["nelda"]), inputs
    ).elections
    assert (elections["year"].min(), elections["year"].max()) == (1980, 1999)
    assert set(elections["kind"]) == {"transfer", "stayed", "manipulated"}
    assert elections.query("cow == 840 and year == 1986")["kind"].item() == "stayed"
    with assert_raises_code("unknown_column", "gdp", "lagged_outcome"):
        democracy.build_model(PAPER.replace(leader="gdp"), inputs)
    with assert_raises_code("too_few_rows", PAPER.name):
        democracy.build_model(PAPER.replace(sample=(1945, 1945)), inputs)


def test_fraud_reports_add_anchors_and_caretakers_can_be_omitted(inputs):
    def select_kinds(**changes):
        elections = democracy.build_model(PAPER.replace(**changes), inputs).elections
        return elections.drop_duplicates(["cow", "year"]).set_index(["cow", "year"])["kind"]

    assert select_kinds()[471, 1997] == "stayed"
    assert select_kinds(anchors=["vdem"])[471, 1997] == "manipulated"
    assert select_kinds(anchors=["dpi"]).eq("manipulated").sum() > 50
    assert (432, 1992) in select_kinds().index.difference(select_kinds(caretakers=False).index)


def test_detection_and_vdem_follow_the_path_by_default():
    published = democracy.specification("path")
    without_path = published.replace(path=False, warnings=[])
    flags = [(spec.uses_detection, spec.uses_vdem) for spec in (published, without_path, PAPER)]
    assert flags == [(True, True), (False, False), (False, False)]


def test_user_data_is_estimated_and_published(inputs, tmp_path):
    keys = inputs.years.query("year >= 1990")[["cow", "year"]]
    keys.assign(OIL=np.random.default_rng(1).normal(size=len(keys)).round(2)).to_csv(
        tmp_path / "oil.csv", index=False
    )
    (tmp_path / "elections.csv").write_text("cow,date,outcome\n70,2006-07-02,Transfer\n")
    (tmp_path / "spec.toml").write_text(
        'name = "mine"\nvoter_manipulation = "1"\nvoter_step_down = "growth"\n'
        'leader = "log1p(past_transfers) + Oil"\nsample = [2000, 2015]\ndraws = 100\nprior_sd = 1\n'
        'covariates = "oil.csv"\nelections = "elections.csv"\n'
    )
    arguments = ["estimate", "democracy", "--spec", tmp_path / "spec.toml", "--estimates", tmp_path]
    result = CliRunner().invoke(app, [str(argument) for argument in arguments])
    assert result.exit_code == 0, result.exception
    estimate = Estimate.from_directory(tmp_path / "mine")
    assert estimate.provenance["sampler"]["mine"]["chains"] == 4
    dropped_count = len(inputs.years) - len(keys)
    assert f"{dropped_count:,}" in result.stdout

    release = publish_estimates("0.1.0", [estimate], tmp_path / "out")
    draws = probdem.load("mine", source=release.directory)
    assert draws.values.shape == (len(keys), 100)
    assert "Oil" in draws.inputs
    panel = probdem.attach(
        pd.DataFrame({"c": ["MEX"], "year": [2006]}), draws, country="c", system="iso3"
    )
    assert panel.data["mine"].item() == 1

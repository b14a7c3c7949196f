"""Every `probdem paper` command, on a small specification."""

import io

import pandas as pd
import pytest
from typer.testing import CliRunner

from probdem.cli import app
from probdem.estimation import democracy

SPECIFICATION = """
name = "{name}"
voter_manipulation = "1"
voter_step_down = "growth + lagged_outcome"
leader = "{leader}"
sample = [1985, 2008]
"""


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, leader in {"small": "gdp_pc + ideal_distance", "uninformative": "mountains"}.items():
        (tmp_path / f"{name}.toml").write_text(SPECIFICATION.format(name=name, leader=leader))


@pytest.fixture
def cached_inputs(inputs, monkeypatch):
    """Reuse the session's coded sources, which take seconds to build."""
    monkeypatch.setattr(democracy, "build_inputs", lambda sources, user_elections: inputs)
    return inputs


def run_paper_command(arguments):
    result = CliRunner().invoke(app, ["paper", *arguments.split()], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def read_command_csv(arguments):
    return pd.read_csv(io.StringIO(run_paper_command(f"{arguments} --csv")))


def test_coefficients_command_defaults_to_the_paper_specification(cached_inputs, paper_fit):
    pd.testing.assert_frame_equal(read_command_csv("coefficients"), paper_fit.coefficients())


def test_effects_command_lists_the_leaders_variables(cached_inputs):
    table = read_command_csv("effects --spec small.toml").query("choice == 'step down'")
    assert table["variable"].tolist() == ["gdp_pc", "ideal_distance"]


def test_tests_command_prints_each_penalty_and_the_subgroups(cached_inputs):
    output = run_paper_command("tests --spec small.toml")
    assert (output.count("Vuong"), output.count("Clarke")) == (3, 3)
    assert "subgroup" in output


def test_elections_command_lists_the_sample(cached_inputs):
    table = read_command_csv("elections --spec small.toml")
    expected_ids = cached_inputs.elections.query("1985 <= year <= 2008")["id"]
    assert table["id"].tolist() == expected_ids.tolist()


def test_out_of_sample_command_prints_both_splits(cached_inputs):
    output = run_paper_command("out-of-sample --spec small.toml --repeats 2 --year 2000")
    first_cells = [line.split()[0] for line in output.splitlines() if line]
    assert [first_cells[1], *first_cells[3:]] == ["2000", "0.050", "0.500", "0.950"]


def test_compare_command_ranks_the_informative_specification_first(cached_inputs):
    table = pd.read_csv(
        io.StringIO(run_paper_command("compare uninformative.toml small.toml")), sep=r"\s+"
    )
    assert table["specification"].tolist() == ["small", "uninformative"]


def test_forecast_command_evaluates_both_windows(cached_inputs):
    table = read_command_csv("forecast small.toml")
    assert table["elections"].item() == cached_inputs.elections["year"].between(1996, 2015).sum()


def test_agreement_command_correlates_the_named_measure(sources):
    table = read_command_csv("agreement democracy_paper")
    assert set(table["measure"]) == {"democracy_paper"}
    assert table.query("rows == 'all'")["of_mean"].between(0.6, 1).all()


def test_anchoring_command_writes_a_figure(tmp_path):
    assert "median_rmse" in run_paper_command("anchoring --repeats 1")
    assert (tmp_path / "anchoring.png").read_bytes().startswith(b"\x89PNG")


def test_surface_command_writes_a_figure(cached_inputs, tmp_path):
    run_paper_command("surface --spec small.toml -o figure.png")
    assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")

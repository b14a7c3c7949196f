"""Scores of a specification with a path, on the real sources."""

import numpy as np
import pandas as pd
import pytest

from probdem.estimation import democracy
from probdem.estimation.democracy.design import list_formula_variables
from probdem.estimation.democracy.measure_metadata import build_measure
from probdem.estimation.democracy.path import PathDraws
from probdem.estimation.democracy.posterior import Posterior

SPEC = democracy.specification("path")


def build_stub_fit(spec, inputs):
    """Return a posterior with a random path and fixed parameters."""
    model, rng, draws = democracy.build_model(spec, inputs), np.random.default_rng(1), 20
    values = rng.normal(0, 0.4, (len(model.nodes), draws))
    ones, beta = np.ones(draws), np.full((draws, len(model.design.index)), 0.1)
    loadings = np.ones((draws, len(spec.warnings)))
    path = PathDraws(
        model.nodes, values, 2 * ones, 0.95 * ones, -loadings, 0 * loadings, loadings, 1
    )
    scalars = {"path_sd": 2, "persistence": 0.95, "detection": 0.1, "false_report_ratio": 0.1}
    scalars["vdem_noise_sd"] = 0.1
    scalars |= {"vdem_intercept": 0, "vdem_loading": 1, "vdem_error_sd": 0.4, "nelda_error_sd": 0.5}
    scalars = {name: value * ones for name, value in scalars.items()}
    return Posterior(model, beta[0], beta, pd.DataFrame(), path, scalars=scalars)


@pytest.fixture(scope="module")
def fit(inputs):
    return build_stub_fit(SPEC, inputs)


@pytest.fixture(scope="module")
def draws(fit, inputs):
    return democracy.score(fit, inputs)


def test_published_specification_excludes_income_conflict_and_un_votes():
    assert set(list_formula_variables(SPEC)) == {"past_transfers", "poll_lead", "open_seat"}


def test_transfers_are_estimated_and_zero_scores_are_exact(draws):
    rows = draws.summary().set_index(["cow", "year"])
    assert draws.error == "row"
    assert set(rows["basis"]) == {"estimated", "no competitive elections"}
    assert (rows.query("basis != 'estimated'")["q95"] == 0).all()
    assert (rows.query("basis == 'estimated'")["sd"] > 0).all()
    np.testing.assert_array_equal(rows["filtered_mean"] > 0, rows["basis"] == "estimated")
    assert rows.loc[(70, 2000), "last_outcome"] == "transfer"


def test_details_and_coded_inputs_match_known_cases(fit, draws):
    rows = draws.summary().set_index(["cow", "year"])
    detail_columns = ["last_election", "last_outcome", "conduct_year", "conduct_from"]
    assert rows.loc[(93, 2003), detail_columns].tolist() == [2001, "stayed", 2001, "nelda and vdem"]
    assert rows.loc[(93, 2018), detail_columns].tolist() == [2016, "stayed", 2016, "vdem"]
    assert rows.loc[(93, 2018), ["warnings", "warnings_of"]].tolist() == [3, 3]
    assert rows.loc[(56, 2012), "conduct_from"] == "nelda"
    coded = draws.coded_inputs.set_axis(rows.index)
    assert coded.loc[(452, 2013), ["doubts", "harassment", "competitive"]].tolist() == [1, 0, 1]
    assert coded.loc[(710, 2013)].dropna().to_dict() == {"competitive": 0}
    assert {*coded, *draws.details} <= set(build_measure(draws, fit.model).fields)


def test_every_state_year_has_a_score_or_an_absence_reason(draws, inputs):
    assert len(draws.keys) + len(draws.absent) == len(inputs.years)
    assert draws.absent.query("cow == 438")["year"].tolist() == [1958, 1959, 1960]


def test_every_input_has_a_source(draws):
    assert set(draws.input_sources) == set(draws.inputs)
    names = ["doubts", "intimidation", "competitive", "transfer"]
    assert [draws.input_sources[name] for name in names] == ["nelda", "vdem", "lied", "outcomes"]


def test_specification_without_vdem_has_none_of_its_answers(inputs):
    fit = build_stub_fit(SPEC.replace(vdem=False), inputs)
    draws = democracy.score(fit, inputs)
    assert fit.model.build_stan_data(use_priors=True)["rating_count"] == 0
    assert set(draws.input_sources.values()) == {"nelda", "lied", "outcomes"}
    assert set(draws.details["conduct_from"].dropna()) == {"nelda"}

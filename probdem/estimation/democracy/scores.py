"""Computes the scores of a fitted model, with the columns that explain them."""

from functools import partial

import numpy as np
import pandas as pd

from probdem.draws import KEYS, Draws
from probdem.estimation.democracy import explanation, filtering
from probdem.estimation.democracy.design import list_formula_variables
from probdem.estimation.democracy.fit import FittedModel
from probdem.estimation.democracy.inputs import Inputs
from probdem.estimation.democracy.inputs.history import ESTIMATED, NO_ELECTIONS, TRANSFER
from probdem.estimation.democracy.model import merge_user_covariates
from probdem.estimation.democracy.posterior import Posterior
from probdem.estimation.democracy.specs import EQUATIONS, Specification
from probdem.estimation.report import Report


def score(fit: FittedModel, inputs: Inputs, report: Report | None = None) -> Draws:
    """Return a score per state-year and draw, as of 31 December.

    It is 0 without competitive elections, and otherwise the probability that a defeated leader
    steps down. Without a path, a year with a transfer scores 1.
    """
    specification = fit.model.specification
    rows, absent = _select_rows(specification, inputs.years, report or Report())
    is_competitive = (rows["basis"] != NO_ELECTIONS).to_numpy()
    values = np.zeros((len(rows), len(fit.draws)))
    values[is_competitive] = fit.predict_step_down(rows[is_competitive])
    details = explanation.build_details(specification, rows, values.mean(axis=1))
    build_draws = partial(Draws, specification.name, rows[KEYS], absent=absent)
    if not specification.path:
        values[(rows["basis"] == TRANSFER).to_numpy()] = 1
        variables = list_formula_variables(specification, ("leader", *EQUATIONS))
        input_names = ("election outcomes", *variables)
        return build_draws(values, error="shared", inputs=input_names, details=details)

    assert isinstance(fit, Posterior)
    filtered_mean = np.zeros(len(rows))
    filtered_mean[is_competitive] = filtering.compute_filtered_scores(fit, rows[is_competitive])
    conduct = explanation.find_latest_conduct(fit.model, rows)
    coded_inputs = explanation.build_coded_inputs(specification, rows, conduct)
    details = details.replace({"basis": {TRANSFER: ESTIMATED}})
    return build_draws(
        values,
        error="row",
        inputs=coded_inputs,
        input_sources=explanation.map_input_sources(coded_inputs.columns),
        filtered_mean=filtered_mean,
        details=details.join(explanation.count_warnings(conduct)),
    )


def _select_rows(
    specification: Specification, years: pd.DataFrame, report: Report
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the state-years that get a score, and the keys of the others with a `reason`."""
    rows = merge_user_covariates(years, specification)
    leader_variables = list_formula_variables(specification, ("leader",))
    exclusions = {
        # Applied whatever the basis, so that the remaining rows are not selected on the score.
        "lacks a variable of the user's own": rows[leader_variables].isna().any(axis=1),
        # There, a path would reflect only its prior, or the elections of another regime.
        "multiparty rule ended before any election tested it": (
            rows["untested"] & specification.path
        ),
    }
    reasons = pd.Series(np.select(list(exclusions.values()), list(exclusions), ""))
    for reason in exclusions:
        report.record_country_years(specification.name, "dropped", reason, rows[reasons == reason])
    absent = rows[KEYS].assign(reason=reasons)[reasons != ""]
    return rows[reasons == ""].reset_index(drop=True), absent.reset_index(drop=True)

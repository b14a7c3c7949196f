"""The columns that explain a score: its details, and its coded inputs."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from probdem.estimation.democracy.design import list_formula_variables
from probdem.estimation.democracy.inputs import imputation, list_variables
from probdem.estimation.democracy.inputs.history import NO_ELECTIONS
from probdem.estimation.democracy.inputs.keys import find_latest_event
from probdem.estimation.democracy.inputs.nelda import WARNINGS
from probdem.estimation.democracy.inputs.vdem import QUESTIONS
from probdem.estimation.democracy.model import Model
from probdem.estimation.democracy.specs import Specification

# probdem codes these itself. Any other variable is third-party data, and is published in bins.
_UNBINNED_VARIABLES = ("past_transfers", "military", "year")
_BIN_COUNT = 5
# Outcomes are those of a majority of sources, so they count as one more.
_OUTCOME_INPUTS = ("transfer", "manipulated", "past_transfers")
_FIELDS = {
    "basis": "no competitive elections (score 0), or estimated; without a path also observed "
    "transfer (score 1)",
    "reason": "The rule that gave this basis",
    "last_election": "The year of the last election for the leader's office",
    "last_outcome": "Its outcome: transfer, stayed, fair win, manipulated, uncompetitive, or "
    "unknown where the sources disagree",
    "probability": "The mean score, without any jump to 1 in a year with an observed transfer",
    "elections_from": "The source of that year's elections: nelda, or reign and vdem after it ends",
    "filled": "Inputs of this estimate that their source lacks for the row, and that were filled",
    "conduct_year": "The year of the last national election whose conduct is on record",
    "warnings": "How many warnings that election drew: NELDA's, and V-Dem's answers on the bad "
    "side of its scale's midpoint",
    "warnings_of": "How many questions on its conduct were answered",
    "conduct_from": "Who answered them: nelda, vdem, or nelda and vdem",
    "competitive": "1 if the state held competitive elections",
    "transfer": "1 if the last election for the leader's office led to a transfer",
    "manipulated": "1 if the last election for the leader's office is a known manipulation",
    **{
        name: f"1 if, at the last election, {question.description}"
        for name, question in WARNINGS.items()
    },
    **{
        name: f"V-Dem's answer on {name.replace('_', ' ')} at the last election, in grades from 0 "
        "(least) to 4"
        for name in QUESTIONS
    },
}


def describe_fields(specification: Specification) -> dict[str, str]:
    """Return the description of each column of the details and the coded inputs."""
    rules = list_variables().set_index("variable")["rule"]
    descriptions = {
        name: rules.get(name, name).removesuffix(".")
        + ("" if name in _UNBINNED_VARIABLES else f" (in up to {_BIN_COUNT} grades)")
        for name in list_formula_variables(specification)
    }
    return descriptions | _FIELDS


def build_details(
    specification: Specification, rows: pd.DataFrame, mean_score: np.ndarray
) -> pd.DataFrame:
    leader_variables = list_formula_variables(specification, ("leader",))
    filled = imputation.filter_name_lists(rows["filled"], leader_variables)
    table = rows[["basis", "reason", "last_election", "last_outcome"]].assign(
        probability=mean_score,
        elections_from=rows["elections_from"],
        filled=filled.where((rows["basis"] != NO_ELECTIONS) & (filled != "")),
    )
    return table.astype({"last_election": "Int64"})


def find_latest_conduct(model: Model, rows: pd.DataFrame) -> pd.DataFrame:
    """For each estimated row, return the answers on the latest election that has any."""
    warnings = list(model.specification.warnings)
    nelda_rows, vdem_rows = (
        table.reindex(columns=["cow", "year", *names])
        for table, names in ((model.conduct_records, warnings), (model.rated_records, QUESTIONS))
    )
    events = nelda_rows.merge(vdem_rows, on=["cow", "year"], how="outer", indicator="conduct_from")
    source_names = {"left_only": "nelda", "right_only": "vdem", "both": "nelda and vdem"}
    events["conduct_from"] = events["conduct_from"].astype(str).map(source_names)
    events = events.rename(columns={"year": "conduct_year"})
    events["date"] = pd.to_datetime(events["conduct_year"].astype(str), format="%Y")
    columns = ["conduct_year", "conduct_from", *warnings, *QUESTIONS]
    return find_latest_event(rows, events)[columns].where(rows["basis"] != NO_ELECTIONS, axis=0)


def count_warnings(conduct: pd.DataFrame) -> pd.DataFrame:
    """Summarize the result of `find_latest_conduct` as columns of the details."""
    nelda_answers, vdem_answers = conduct.filter(list(WARNINGS)), conduct[list(QUESTIONS)]
    counts = {
        "conduct_year": conduct["conduct_year"],
        "warnings": (nelda_answers == 1).sum(axis=1) + (vdem_answers < 0).sum(axis=1),
        "warnings_of": nelda_answers.count(axis=1) + vdem_answers.count(axis=1),
    }
    table = pd.DataFrame(counts).where(conduct["conduct_year"].notna(), axis=0).astype("Int64")
    return table.assign(conduct_from=conduct["conduct_from"])


def build_coded_inputs(
    specification: Specification, rows: pd.DataFrame, conduct: pd.DataFrame
) -> pd.DataFrame:
    """Return the inputs of each row's score, binned coarsely enough to be published."""
    outcome = rows["last_outcome"].mask(rows["last_outcome"] == "unknown")
    table = pd.DataFrame(
        {kind: (outcome == kind).where(outcome.notna()) for kind in ("transfer", "manipulated")}
    )
    for name in list_formula_variables(specification):
        if name != "lagged_outcome":  # it duplicates `transfer`
            table[name] = rows[name] if name in _UNBINNED_VARIABLES else _bin_values(rows[name])
    table = table.join(conduct.filter(list(WARNINGS)))
    # V-Dem's answers of 2 or more become bin 0, and those of -2 or less bin 4.
    table = table.join((2 - conduct[list(QUESTIONS)].astype(float).round()).clip(0, _BIN_COUNT - 1))
    is_competitive = rows["basis"] != NO_ELECTIONS
    table = table.astype(float).where(is_competitive, axis=0).dropna(axis=1, how="all")
    return pd.concat([is_competitive.astype(float).rename("competitive"), table], axis=1)


def map_input_sources(input_names: Iterable[str]) -> dict[str, str]:
    """Return the source of each coded input. A user's covariate has the source "own"."""
    variables = list_variables().set_index("variable")["source"]
    sources = (
        variables.str.split().str[0].to_dict()
        | dict.fromkeys(_OUTCOME_INPUTS, "outcomes")
        | dict.fromkeys(WARNINGS, "nelda")
        | dict.fromkeys(QUESTIONS, "vdem")
        | {"competitive": "lied"}
    )
    return {name: sources.get(name, "own") for name in input_names}


def _bin_values(values: pd.Series) -> pd.Series:
    """Return zero-based quantile bins, or ranks if there are at most `_BIN_COUNT` values."""
    if values.nunique() <= _BIN_COUNT:
        return values.rank(method="dense") - 1
    return pd.qcut(values, _BIN_COUNT, labels=False, duplicates="drop")

"""Joins elections, leaders and covariates into the model's input tables."""

import inspect
from dataclasses import dataclass

import pandas as pd

from probdem import countries
from probdem.estimation.democracy.inputs import anchors, history, imputation, leaders, vdem
from probdem.estimation.democracy.inputs.covariates import COVARIATES
from probdem.estimation.democracy.inputs.keys import (
    FIRST_YEAR,
    STATE_YEAR,
    find_last_year,
    has_matching_row,
)
from probdem.estimation.democracy.inputs.record import ElectionRecord, build_election_record
from probdem.estimation.report import Report
from probdem.estimation.sources import Sources

# The name, sources and rule of each variable that depends on a date within the year.
_DATED_VARIABLES = [
    ("lagged_outcome", "nelda", "1 if the last election for the office led to a transfer, else 0."),
    ("past_transfers", "nelda", "Transfers after elections since 1945."),
    ("military", "reign_leaders", "1 if the leader's main career was in the military or police."),
    ("tenure", "reign_leaders archigos", "Days since the leader took office."),
    (
        "poll_lead",
        "nelda",
        "1 if reliable polls before the election favoured the incumbent, -1 if they did not, and 0 "
        "if none is on record.",
    ),
    (
        "open_seat",
        "nelda",
        "1 if the incumbent did not run, -1 if the incumbent ran, 0 if unknown.",
    ),
]
# Outcome -> the reported reason for excluding the election from the model.
_EXCLUDED_OUTCOMES = {
    "other office": "not for the leader's office",
    "uncompetitive": "not competitive",
    "unknown": "outcome unknown: the sources disagree, or are silent",
}


@dataclass
class Inputs:
    """The coded sources. The column `filled` names a row's imputed covariates.

    Attributes:
        elections: Competitive elections for the leader's office, with the covariates of their
            year and the leader of the previous day.
        years: State-years, as of 31 December.
        conduct: NELDA's warnings and V-Dem's answers for each state-year with a competitive
            election for any office, with covariates as in `elections`.
        nelda_last_year: The last year of NELDA's elections.
        agreement: How often each pair of sources agrees on a transfer.
        report: The rows that were dropped, imputed or recoded.
    """

    elections: pd.DataFrame
    years: pd.DataFrame
    conduct: pd.DataFrame
    nelda_last_year: int
    agreement: pd.DataFrame
    report: Report


def list_variables() -> pd.DataFrame:
    """Return each variable that a formula can use, with its source and coding rule."""
    yearly_variables = [
        (name, covariate.source_name, " ".join(str(inspect.getdoc(covariate.rule)).split()))
        for name, covariate in COVARIATES.items()
    ]
    rows = [*_DATED_VARIABLES, *yearly_variables]
    return pd.DataFrame(rows, columns=["variable", "source", "rule"])


def build_inputs(sources: Sources, user_elections: pd.DataFrame | None = None) -> Inputs:
    """Code the sources.

    `user_elections` (id, cow, date, outcome) are added to the sources' elections, and replace any
    in the same state and year.
    """
    report = Report()
    record = build_election_record(sources, user_elections, report)
    years = _build_state_years(sources, record.elections, record.multiparty, report)
    is_after_nelda = years["year"] > record.nelda_last_year
    years["elections_from"] = is_after_nelda.map({False: "nelda", True: "reign and vdem"})
    elections = _select_modeled_elections(record.elections, years, report)
    elections = elections.join(anchors.code_fraud_reports(sources, elections))
    elections["verified"] = anchors.is_verified(elections)
    conduct = _merge_conduct(sources, record, years)
    return Inputs(
        elections=_add_covariates(sources, elections, record.elections, years, report),
        years=years[years["year"] > FIRST_YEAR].reset_index(drop=True),
        conduct=_add_covariates(sources, conduct, record.elections, years, Report()),
        nelda_last_year=record.nelda_last_year,
        agreement=record.agreement,
        report=report,
    )


def _merge_conduct(sources: Sources, record: ElectionRecord, years: pd.DataFrame) -> pd.DataFrame:
    """Add V-Dem's answers to NELDA's, in years with a competitive election or an estimated score.

    A row has the id and date of its first competitive election. Without one, it is dated 1 July.
    """
    competitive = record.elections[record.elections["competitive"]].drop_duplicates(STATE_YEAR)
    answers = vdem.load_conduct_answers(sources)
    answers = answers.merge(competitive[[*STATE_YEAR, "id", "date"]], how="left")
    estimated_years = years[years["basis"] != history.NO_ELECTIONS]
    answers = answers[
        answers["id"].notna() | has_matching_row(answers, estimated_years, STATE_YEAR)
    ]
    year_text = answers["year"].astype(str)
    answers["id"] = answers["id"].fillna("vdem-" + answers["cow"].astype(str) + "-" + year_text)
    answers["date"] = answers["date"].fillna(pd.to_datetime(year_text + "-07-01"))
    merged = record.conduct.set_index(STATE_YEAR).combine_first(answers.set_index(STATE_YEAR))
    return merged.reset_index()


def _build_state_years(
    sources: Sources, elections: pd.DataFrame, multiparty: pd.DataFrame, report: Report
) -> pd.DataFrame:
    years = countries.build_state_years(FIRST_YEAR, find_last_year(sources))[STATE_YEAR]
    # The next 1 January, so that "strictly before" includes 31 December.
    years["date"] = pd.to_datetime((years["year"] + 1).astype(str))
    index = pd.MultiIndex.from_frame(years[STATE_YEAR])
    observed = pd.DataFrame(
        {
            name: covariate.rule(sources).reindex(index).to_numpy()
            for name, covariate in COVARIATES.items()
        }
    ).join(leaders.code_incumbents(sources, years))
    years = years.join(history.code_transfer_history(years, elections))
    years = years.join(history.code_last_campaign(years, elections))
    years["filled"] = imputation.list_missing_columns(observed)
    for name in observed.columns:
        years[name] = imputation.impute_covariate(years, observed[name], name, report)

    # An imputed military background must not classify a leader as a military ruler.
    basis = history.classify_state_years(
        years.assign(military=observed["military"]),
        elections,
        leaders.find_coup_entries(sources),
        multiparty,
    )
    return years.join(basis).join(history.find_last_election(years, elections))


def _select_modeled_elections(
    elections: pd.DataFrame, years: pd.DataFrame, report: Report
) -> pd.DataFrame:
    for outcome, reason in _EXCLUDED_OUTCOMES.items():
        excluded_ids = elections["id"][elections["outcome"] == outcome]
        report.record_rows("elections", "dropped", reason, excluded_ids)
    columns = ["id", "cow", "year", "date", "source", "outcome", "anchor", "caretaker"]
    columns += history.CAMPAIGN_VARIABLES
    selected = elections.loc[~elections["outcome"].isin(_EXCLUDED_OUTCOMES), columns]
    is_covered = has_matching_row(selected, years, STATE_YEAR)
    uncovered_ids = selected["id"][~is_covered]
    report.record_rows("elections", "dropped", "outside the years covered", uncovered_ids)
    return selected[is_covered].fillna(dict.fromkeys(history.CAMPAIGN_VARIABLES, 0.0))


def _add_covariates(
    sources: Sources,
    rows: pd.DataFrame,
    all_elections: pd.DataFrame,
    years: pd.DataFrame,
    report: Report,
) -> pd.DataFrame:
    """Add the covariates of each row's year, and the leader and history before its date."""
    yearly_covariates = years[[*STATE_YEAR, "filled", "military", "tenure", *COVARIATES]]
    table = rows.merge(yearly_covariates, on=STATE_YEAR)
    incumbents = leaders.code_incumbents(sources, table)
    for name in incumbents.columns:
        imputed_ids = table["id"][incumbents[name].isna()]
        report.record_rows(name, "filled", "election eve unknown: as at year's end", imputed_ids)
        table[name] = incumbents[name].fillna(table[name])
    # An election retains its own values of these columns.
    campaign = history.code_last_campaign(table, all_elections)
    table = table.join(campaign.drop(columns=table.columns, errors="ignore"))
    return table.join(history.code_transfer_history(table, all_elections))

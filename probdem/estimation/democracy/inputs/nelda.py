"""NELDA's rounds as elections, each with its outcome and the warnings about its conduct."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from probdem.estimation.democracy.inputs import overrides
from probdem.estimation.democracy.inputs.keys import (
    STATE_YEAR,
    add_cow_codes,
    build_dates,
    find_last_year,
)
from probdem.estimation.report import Report
from probdem.estimation.sources import Sources, require_unique

QUESTIONS = {
    "opposition_allowed": "nelda3",
    "parties_legal": "nelda4",
    "choice_of_candidates": "nelda5",
    "caretaker": "nelda10",
    "office_contested": "nelda20",
    "incumbent_ran": "nelda21",
    "heir_took_over": "nelda23",
    "party_lost": "nelda24",
    "polls_favourable": "nelda26",
    "defeat_cancelled": "nelda32",
    "replaced": "nelda39",
    "replaced_by_vote": "nelda40",
    "replaced_by_protest": "nelda41",
    "coup": "nelda42",
}


class ConductQuestion(NamedTuple):
    column: str
    description: str


# A warning is a yes to one question about an election's conduct.
WARNINGS = {
    "doubts": ConductQuestion(
        "nelda11", "there were serious doubts beforehand that it would be free and fair"
    ),
    "candidates_barred": ConductQuestion("nelda13", "opposition leaders were kept from running"),
    "boycott": ConductQuestion("nelda14", "some opposition leaders boycotted it"),
    "harassment": ConductQuestion("nelda15", "the government harassed the opposition"),
    "media_bias": ConductQuestion("nelda16", "the media were said to favour the incumbent"),
    "fraud_protests": ConductQuestion("nelda30", "protests afterwards alleged fraud"),
    "fraud_found": ConductQuestion("nelda47", "Western monitors alleged significant fraud"),
    "monitors_refused": ConductQuestion("nelda48", "the government kept some monitors out"),
}
_PROTESTS_COLUMN = "nelda29"
# Seats that were filled more than half a year after the first round did not decide who governs.
MAX_DECISIVE_ROUND_DELAY = pd.Timedelta(days=183)


def is_competitive(yes: pd.DataFrame) -> pd.Series:
    """Opposition was allowed, parties were legal, and the ballot offered a choice."""
    return yes["opposition_allowed"] & yes["parties_legal"] & yes["choice_of_candidates"]


def is_transfer(yes: pd.DataFrame, no: pd.DataFrame) -> pd.Series:
    """The leader was replaced, and not by an heir, a party colleague or a coup."""
    party_unclear = ~yes["party_lost"] & ~no["party_lost"]
    lost = (
        yes["party_lost"]
        | (no["party_lost"] & yes["incumbent_ran"] & yes["replaced_by_vote"])
        | (party_unclear & yes["replaced_by_vote"] & ~yes["heir_took_over"])
    )
    return yes["replaced"] & lost & ~yes["coup"]


def is_manipulation(yes: pd.DataFrame) -> pd.Series:
    """A defeat was cancelled, or the leader ran, lost and left only when protests forced it.

    Running, losing and staying is not enough: by NELDA's answers that also describes prime
    ministers who lawfully stayed on in a coalition.
    """
    forced_out = yes["incumbent_ran"] & yes["party_lost"] & yes["replaced_by_protest"]
    return yes["defeat_cancelled"] | forced_out


def load_elections(sources: Sources, report: Report) -> pd.DataFrame:
    """Return all national elections.

    The columns are id, cow, year, date, decided, body and `WARNINGS`; the flags `office`,
    `competitive`, `manipulated`, `caretaker`, `heir_or_caretaker` and `transfer` (missing if not
    reported); and `poll_lead` and `open_seat`, as of the first round that reports them.
    """
    return _collapse_rounds(_load_rounds(sources, report))


def summarize_conduct(elections: pd.DataFrame) -> pd.DataFrame:
    """Return a row per state-year with a competitive election for any office.

    It has the first election's id and date. A warning is 1 if any of the elections has it, and
    missing if NELDA has no answer.
    """
    competitive = elections[elections["competitive"]].sort_values(["date", "id"])
    aggregations = {"id": "first", "date": "first"} | dict.fromkeys(WARNINGS, "max")
    table = competitive.groupby(STATE_YEAR, as_index=False).agg(aggregations)
    return table.dropna(subset=list(WARNINGS), how="all")


def _load_rounds(sources: Sources, report: Report) -> pd.DataFrame:
    table = require_unique(sources.read_table("nelda"), ["electionid"], "nelda")
    corrected_years = table["electionid"].map(overrides.load_values("year").astype(float))
    table["year"] = corrected_years.fillna(table["year"])
    last_year = find_last_year(sources)
    rounds = add_cow_codes(table, "ccode", "gw").query(f"year <= {last_year}")
    reason = f"not a state with a COW code, or after {last_year}"
    report.record_rows("elections", "dropped", reason, table["electionid"].drop(rounds.index))
    mmdd = pd.to_numeric(rounds["mmdd"], errors="coerce")
    rounds["date"] = build_dates(rounds["year"], mmdd // 100, mmdd % 100)
    # The last character of electionid is the round. A rerun is a separate election.
    is_rerun = rounds["electionid"].isin(overrides.load_values("rerun").index)
    rounds["id"] = rounds["electionid"].where(is_rerun, rounds["electionid"].str[:-1])
    return rounds.sort_values("electionid")


def _normalize_answers(answers: pd.Series) -> pd.Series:
    return answers.astype(str).str.strip().str.lower()


def _code_warnings(rounds: pd.DataFrame) -> pd.DataFrame:
    answers = pd.DataFrame(
        {name: _normalize_answers(rounds[question.column]) for name, question in WARNINGS.items()}
    )
    # NELDA asks about the cause of protests only where there were any.
    no_protests = _normalize_answers(rounds[_PROTESTS_COLUMN]) == "no"
    answers["fraud_protests"] = answers["fraud_protests"].mask(no_protests, "no")
    return answers.eq("yes").astype(float).where(answers.isin(["yes", "no"]))


def _collapse_rounds(rounds: pd.DataFrame) -> pd.DataFrame:
    """Take `transfer` from the last round that reports it, and the other flags from any round."""
    answers = pd.DataFrame(
        {name: _normalize_answers(rounds[column]) for name, column in QUESTIONS.items()}
    )
    corrected = rounds["cow"].astype(str).map(overrides.load_values("parties_legal"))
    answers["parties_legal"] = corrected.fillna(answers["parties_legal"])
    yes, no = answers == "yes", answers == "no"
    has_outcome = yes["replaced"] | no["replaced"]
    delay = rounds["date"] - rounds.groupby("id")["date"].transform("min")
    flags = rounds[["id", "cow", "date"]].assign(
        decided=rounds["date"].where(has_outcome | (delay <= MAX_DECISIVE_ROUND_DELAY)),
        body=np.where(rounds["electionid"].str[-2] == "P", "P", "L"),
        office=yes["office_contested"],
        competitive=is_competitive(yes),
        manipulated=is_manipulation(yes),
        caretaker=yes["caretaker"],
        poll_lead=answers["polls_favourable"].map({"yes": 1.0, "no": -1.0}),
        open_seat=answers["incumbent_ran"].map({"yes": -1.0, "no": 1.0}),
        heir_or_caretaker=yes["heir_took_over"] | yes["caretaker"],
        transfer=is_transfer(yes, no).astype(float).where(has_outcome),
    )
    aggregations = (
        {"cow": "first", "date": "min", "decided": "max", "body": "first", "transfer": "last"}
        | dict.fromkeys(["office", "competitive", "manipulated", "heir_or_caretaker"], "any")
        | {"caretaker": "any", "poll_lead": "first", "open_seat": "first"}
        | dict.fromkeys(WARNINGS, "max")
    )
    table = flags.join(_code_warnings(rounds)).groupby("id", as_index=False).agg(aggregations)
    return table.assign(year=table["date"].dt.year)

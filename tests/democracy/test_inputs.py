"""The coding of the real sources, checked against well-known cases."""

import pandas as pd
import pytest
from assertions import assert_raises_code

from probdem import countries
from probdem.estimation.democracy.inputs import (
    anchors,
    build_inputs,
    cross_checks,
    leaders,
    list_variables,
    nelda,
    overrides,
    reign,
)
from probdem.estimation.democracy.inputs.history import ESTIMATED, NO_ELECTIONS, TRANSFER
from probdem.estimation.democracy.inputs.imputation import impute_covariate
from probdem.estimation.democracy.inputs.keys import build_dates
from probdem.estimation.democracy.inputs.record import build_election_record
from probdem.estimation.report import Report
from probdem.estimation.sources import Sources


@pytest.mark.parametrize(
    ("cow", "year", "outcomes"),
    [
        (2, 2008, ["transfer"]),
        (2, 1988, ["fair win"]),  # a new president from the same party
        (70, 1994, ["stayed"]),  # an heir
        (70, 2000, ["transfer"]),
        (365, 2008, ["stayed"]),
        (552, 2008, ["manipulated"]),  # competitive in its first round only
        (369, 2004, ["manipulated", "transfer"]),
        (95, 1989, ["manipulated"]),
        (345, 2000, ["manipulated"]),
        (385, 1997, ["transfer"]),
        (771, 2001, ["transfer"]),
        (310, 2010, ["transfer"]),  # its outcome is in the first round
        (590, 1976, ["stayed"]),  # lost seats, and lawfully stayed on in a coalition
        (740, 2007, []),  # the upper house
        (140, 2018, ["transfer"]),  # REIGN lists both rounds
        (317, 1998, ["transfer"]),  # NELDA lacks these three
        (570, 2015, ["transfer"]),
        (666, 2013, ["stayed"]),
        (366, 2011, ["stayed"]),  # NELDA does not mark it as for the office
        (987, 2019, ["transfer"]),
        (359, 2019, ["transfer"]),
        (461, 2010, ["stayed"]),  # contested, whatever NELDA says
        (155, 1999, ["stayed"]),  # an heir from another party of the coalition
        (220, 1988, []),  # the sources disagree
        (225, 2019, []),  # no election puts a collective executive at stake
        (140, 2022, ["transfer"]),  # after NELDA ends
        (434, 1968, []),  # annulled for low turnout
        (950, 1977, ["stayed", "stayed"]),
        (712, 2021, ["transfer"]),
        (352, 2023, ["transfer"]),
        (481, 2023, ["stayed"]),  # a coup followed
        (483, 2021, ["stayed"]),
        (200, 2024, ["transfer"]),
        (571, 2024, ["transfer"]),
        (640, 2023, ["stayed"]),
    ],
)
def test_known_elections_have_expected_outcomes(inputs, cow, year, outcomes):
    assert inputs.elections.query("cow == @cow and year == @year")["outcome"].tolist() == outcomes


@pytest.mark.parametrize(
    ("cow", "year", "basis"),
    [
        (2, 1946, ESTIMATED),  # its last election is older than NELDA
        (2, 2016, TRANSFER),
        (225, 1990, ESTIMATED),  # an assembly chooses the executive
        (571, 1990, ESTIMATED),
        (947, 2000, ESTIMATED),  # no parties, and none banned
        (155, 1972, ESTIMATED),
        (155, 1973, NO_ELECTIONS),
        (840, 1973, NO_ELECTIONS),  # martial law, without a change of leader
        (840, 1987, ESTIMATED),
        (950, 1987, NO_ELECTIONS),  # a transfer in April, a coup in May
        (140, 1964, NO_ELECTIONS),  # a junta that kept Congress and its elections
        (140, 1972, NO_ELECTIONS),
        (800, 2006, NO_ELECTIONS),  # an election in April, a coup in September
        (560, 1994, TRANSFER),
        (385, 2013, TRANSFER),
        (710, 2020, NO_ELECTIONS),
        (713, 2016, TRANSFER),
        (625, 1965, TRANSFER),  # some seats were filled only in 1967
        (625, 1967, ESTIMATED),
        (310, 1946, ESTIMATED),
        (101, 1946, ESTIMATED),  # its leader's background is only filled in
        (581, 2012, ESTIMATED),
        (461, 2012, ESTIMATED),
        (434, 2019, ESTIMATED),  # only LIED records these interruptions
        (145, 2019, ESTIMATED),
        (135, 1992, NO_ELECTIONS),  # V-Dem confirms this one, and a coup the next
        (432, 2012, NO_ELECTIONS),
        (436, 2023, NO_ELECTIONS),
        (225, 2023, ESTIMATED),
    ],
)
def test_known_state_years_have_expected_basis(inputs, cow, year, basis):
    assert inputs.years.query("cow == @cow and year == @year")["basis"].item() == basis


def test_reasons_and_systems_match_known_cases(inputs):
    years = inputs.years.set_index(["cow", "year"])
    assert years.loc[(223, 2020), "reason"] == "the chief executive was not elected"
    assert years.loc[(710, 2020), "reason"] == "multiparty elections were not in force"
    assert years.loc[640, "parliamentary"][[2017, 2018, 2024]].tolist() == [1, 0, 0]


def test_campaign_and_caretaker_match_known_cases(inputs):
    elections = inputs.elections.drop_duplicates(["cow", "year"]).set_index(["cow", "year"])
    campaigns = elections.loc[[(2, 1984), (2, 2008), (2, 2020)], ["poll_lead", "open_seat"]]
    assert campaigns.to_numpy().tolist() == [[1, -1], [-1, 1], [0, 0]]
    keys = [(651, 2012), (145, 2020), (461, 2005), (2, 2008)]
    assert elections.loc[keys, "caretaker"].tolist() == [True, True, False, False]


@pytest.mark.parametrize("source_name", ["lied", "vdem_elections"])
def test_newer_source_extends_the_years(sources, monkeypatch, source_name):
    read_table, table = sources.read_table, sources.read_table(source_name)
    added = table[table["year"] == table["year"].max()].assign(year=2025)
    extended = pd.concat([table, added], ignore_index=True)
    monkeypatch.setattr(
        sources,
        "read_table",
        lambda name: extended.copy() if name == source_name else read_table(name),
    )
    last_rows = build_inputs(sources).years.query("year == 2025").set_index("cow")
    assert last_rows.loc[[380, 365], "basis"].tolist() == [ESTIMATED, NO_ELECTIONS]
    assert last_rows.loc[255, "last_election"] == 2025


@pytest.mark.parametrize("source_name", ["reign_elections", "reign_leaders"])
def test_producers_file_is_accepted_as_a_user_file(sources, source_name):
    user_sources = Sources({source_name: sources.fetch_path(source_name)})
    rows = pd.DataFrame({"cow": [395, 2], "date": pd.to_datetime(["2025-01-01"] * 2)})
    for load in (reign.load_elections, lambda source: leaders.code_incumbents(source, rows)):
        actual, expected = (load(s).reset_index(drop=True) for s in (user_sources, sources))
        pd.testing.assert_frame_equal(actual, expected, check_dtype=False)


def test_swapped_day_and_month_are_exchanged_and_invalid_dates_rejected():
    year = pd.Series([2024, 2024], name="syear")
    dates = build_dates(year, pd.Series([21, 3]), pd.Series([12, 4]))
    assert dates.tolist() == [pd.Timestamp("2024-12-21"), pd.Timestamp("2024-03-04")]
    with assert_raises_code("invalid_value", "syear", "21"):
        build_dates(year, pd.Series([21, 3]), pd.Series([13, 4]))


def test_all_paper_anchors_are_matched(inputs):
    paper_anchors = inputs.elections.query("anchor == 'paper'")
    manipulated = paper_anchors.query("outcome == 'manipulated'")
    assert sorted(zip(manipulated["cow"], manipulated["year"], strict=True)) == sorted(
        anchors.MANIPULATED_ELECTIONS
    )
    assert set(paper_anchors.query("outcome == 'fair win'")["cow"]) == set(anchors.FIRST_FAIR_YEARS)


def test_election_covariates_use_only_earlier_events(inputs):
    india = inputs.elections.query("cow == 750").set_index("year")
    assert india.loc[1977, ["lagged_outcome", "past_transfers"]].tolist() == [0, 0]
    assert india.loc[1980, ["lagged_outcome", "past_transfers"]].tolist() == [1, 1]
    kohl = inputs.elections.query("cow == 255 and year == 1994")
    assert kohl["tenure"].item() == (pd.Timestamp("1994-10-16") - pd.Timestamp("1982-10-01")).days
    assert inputs.elections.query("cow == 365 and year == 2004")["military"].item() == 1
    assert inputs.elections.query("cow == 501 and year == 2002")["tenure"].item() > 24 * 365


def test_inputs_are_complete_and_dropped_elections_are_reported(inputs, sources):
    assert inputs.years[["cow", "year"]].equals(
        countries.build_state_years(1946, 2024)[["cow", "year"]]
    )
    for table in (inputs.years, inputs.elections, inputs.conduct):
        assert table[list_variables()["variable"]].notna().all(axis=None)
    dropped = inputs.report.to_table("report").rows.query(
        "subject == 'elections' and action == 'dropped'"
    )
    reported_ids = {*" ".join(dropped["keys"]).split(), *inputs.elections["id"]}
    assert all(
        {election_id, election_id[:-1]} & reported_ids
        for election_id in sources.read_table("nelda")["electionid"]
    )


def test_every_override_key_matches_a_source_row(sources, inputs):
    ids = sources.read_table("nelda")["electionid"]
    valid_keys = {
        *ids,
        *inputs.elections["id"],
        *ids.str[:-1],
        *reign.load_elections(sources)["id"],
        *sources.read_table("reign_leaders")["leader"],
    }
    table = overrides.load_table()
    assert (
        set(
            table.query(
                "variable not in ['added', 'parties_legal', 'collective', 'parliamentary']"
            )["key"]
        )
        <= valid_keys
    )
    assert not table.duplicated(["variable", "key"]).any()
    assert (table["reason"] != "").all()


def test_original_nelda_format_gives_identical_elections(sources, tmp_path):
    rounds = sources.read_table("nelda").filter(regex=r"^(electionid|ccode|year|mmdd|nelda\d\d?)$")
    rounds = rounds.drop(columns=["nelda43", "nelda44"]).fillna("N/A")
    rounds.rename(columns=str.upper).to_stata(
        tmp_path / "NELDA.dta", write_index=False, version=118
    )
    actual = nelda.load_elections(Sources({"nelda": tmp_path / "NELDA.dta"}), Report())
    pd.testing.assert_frame_equal(
        actual, nelda.load_elections(sources, Report()), check_dtype=False
    )
    pd.concat([rounds, rounds.head(1)]).to_csv(tmp_path / "duplicated.csv", index=False)
    with assert_raises_code("duplicate_key", rounds["electionid"][0]):
        nelda.load_elections(Sources({"nelda": tmp_path / "duplicated.csv"}), Report())


def test_newer_nelda_file_replaces_later_sources(sources, monkeypatch):
    read_table, rounds = sources.read_table, sources.read_table("nelda")
    added = rounds.query("ccode == 2 and year == 2012").assign(year=2020, nelda15="yes")
    added["electionid"] = added["electionid"].str.replace("2012", "2020")
    extended = pd.concat([rounds, added], ignore_index=True)
    monkeypatch.setattr(
        sources, "read_table", lambda name: extended if name == "nelda" else read_table(name)
    )
    record = build_election_record(sources, None, Report())
    assert record.nelda_last_year == 2020
    assert record.conduct.query("cow == 2 and year == 2020")["harassment"].item() == 1
    assert record.elections.query("source == 'vdem'")["year"].min() == 2021


@pytest.mark.parametrize(
    ("outcome", "votes", "outcome_fixed", "expected"),
    [
        ("transfer", [1, 1, 0], False, "transfer"),
        ("transfer", [1, 0, None], False, "unknown"),
        ("stayed", [0, 1, 1], False, "unknown"),  # outvoted, but never reversed
        ("stayed", [0, 1, 1], True, "stayed"),
        ("unknown", [None, 1, 1], False, "transfer"),
        ("unknown", [None, None, None], False, "unknown"),
        ("manipulated", [1, 1, 1], False, "manipulated"),
    ],
)
def test_outcome_requires_a_majority(outcome, votes, outcome_fixed, expected):
    record = pd.DataFrame(
        {"outcome": [outcome], "outcome_fixed": outcome_fixed, "heir_or_caretaker": False}
    )
    vote_table = pd.DataFrame([votes], dtype=float)
    assert cross_checks.apply_majority_rule(record, vote_table)["outcome"].item() == expected


def test_imputation_prefers_the_nearest_year_to_the_median():
    rows = pd.DataFrame({"cow": [260, 255, 255, 2, 20], "year": [1989, 1991, 1999, 1999, 1999]})
    report = Report()
    filled = impute_covariate(rows, pd.Series([1, None, 5, 7, None], dtype=float), "x", report)
    assert filled.tolist() == [1, 1, 5, 7, 6]
    assert report.to_table("report").rows["keys"].tolist() == ["255:1991-1991", "20:1999-1999"]

import pandas as pd
import pytest
from assertions import assert_raises_code
from hypothesis import given
from hypothesis import strategies as st

from probdem import countries
from probdem.countries import registry
from probdem.tables import read_table

STATE_YEARS = countries.build_state_years(1816, 2025)


@pytest.mark.parametrize(
    ("system", "code", "year", "cow"),
    [
        ("cow", 260, 1985, 260),
        ("cow", "255", 1995, 255),
        ("gw", 260, 1995, 255),
        ("gw", 260.0, 1985, 260),
        ("gw", 340, 2008, 345),
        ("gw", 678, 2008, 679),
        ("gw", 970, 2005, 946),
        ("cow", 970, 2005, 970),
        ("iso2", "NA", 2000, 565),
        ("iso3", " deu", 1985, 260),
        ("iso3", "SUN", 1970, 365),
        ("vdem", 157, 1980, 315),
        ("vdem", 157, 2000, 316),
        ("name", "Germany, East", 1985, 265),
        ("name", "COTE D'IVOIRE", 1985, 437),
        ("name", "Niger", 1985, 436),
        ("name", "Korea, Rep.", 1985, 732),
        ("name", "Korea, Dem. People's Rep.", 1985, 731),
        ("name", "Congo, Dem. Rep.", 1985, 490),
        ("name", "Poland, Rep. of", 2000, 290),
        ("name", "China P.R.: Mainland", 2000, 710),
        ("name", "Lao P.D.R.", 2000, 812),
        ("name", "France (1963-)", 2000, 220),
        ("name", "Sudan (Former)", 2000, 625),
        ("name", "Ethiopia, The Federal Dem. Rep. of", 2000, 530),
        ("name", "Yemen, P.D. Rep.", 1980, 680),
        ("name", "Republic of China", 1980, 713),
        ("name", "Republic of China", 1940, 710),
        ("iso3", "OWID_KOS", 2010, 347),
        ("polity", 341, 2015, 347),
        ("polity", 626, 2015, 625),
        ("polity", 347, 2000, 345),
        ("name", "St. Vincent & the Grenadines", 1985, 57),
    ],
)
def test_code_resolves_to_state_by_year(system, code, year, cow):
    assert countries.to_cow([code], [year], system)[0] == cow


@pytest.mark.parametrize(
    ("system", "code", "year", "reason", "hint"),
    [
        ("gw", 255, 1995, countries.NOT_A_STATE, "255 is the COW code of Germany"),
        ("cow", 340, 2010, countries.UNKNOWN, "Gleditsch-Ward code of Serbia"),
        ("cow", 369, 1980, countries.NOT_A_STATE, "1991 onwards"),
        ("name", "Korea", 1985, countries.UNKNOWN, "North Korea or South Korea"),
        ("name", "Nigerai", 1985, countries.UNKNOWN, None),
        ("iso3", "SRB", 1980, countries.NOT_A_STATE, "1992 onwards"),
        ("iso3", "ABW", 2000, countries.NEVER_A_STATE, "Aruba"),
        ("iso3", "WLD", 2000, countries.NEVER_A_STATE, "World"),
        ("name", "China, P.R.: Hong Kong", 2000, countries.NEVER_A_STATE, "Hong Kong"),
        ("name", "Africa", 2000, countries.NEVER_A_STATE, "Africa is not"),
        ("name", "New Guinea", 2000, countries.UNKNOWN, None),
        ("name", "Kingdom of Korea", 2000, countries.UNKNOWN, None),
        ("name", "Dominica Republic", 2000, countries.UNKNOWN, None),
        ("name", "Former Yugoslavia", 2000, countries.NOT_A_STATE, "1918-1991"),
        ("cow", 5, 2000, countries.UNKNOWN, None),
        ("cow", 347, 2000, countries.NOT_A_STATE, "2008 onwards"),
        ("cow", 2.5, 1985, countries.UNKNOWN, None),
        ("cow", None, 1985, countries.MISSING, None),
        ("iso2", " ", 1985, countries.MISSING, None),
        ("cow", 2, None, countries.MISSING, None),
    ],
)
def test_unmatched_code_has_reason_and_hint(system, code, year, reason, hint):
    row = countries.match_codes([code], [year], system).iloc[0]
    assert pd.isna(row["cow"])
    assert row["reason"] == reason
    assert row["hint"] is None if hint is None else hint in row["hint"]


def test_date_selects_state_in_unification_year():
    assert list(countries.to_cow([260, 678], [1990, 1990], "gw", "1 January")) == [260, 678]
    assert list(countries.to_cow([260, 678], [1990, 1990], "gw", "31 December")) == [255, 679]


def test_system_is_required():
    with assert_raises_code("invalid_argument", None):
        countries.to_cow([970], [2005], None)


@pytest.mark.parametrize("code", ["cow", "gw", "iso3", "iso2", "vdem"])
def test_code_and_year_form_unique_key(code):
    assert not STATE_YEARS.dropna(subset=code).duplicated([code, "year"]).any()


@given(
    st.lists(st.integers(0, len(STATE_YEARS) - 1), min_size=1), st.sampled_from(countries.SYSTEMS)
)
def test_conversion_round_trips(indices, system):
    rows = STATE_YEARS.iloc[indices].query("year != 1990")  # when two states shared codes
    codes = countries.convert(rows["cow"], rows["year"], "cow", system)
    if system in rows:
        assert codes.dropna().tolist() == rows[system].dropna().tolist()
    round_trip = countries.to_cow(codes, rows["year"], system)
    assert list(round_trip[codes.notna().to_numpy()]) == list(rows["cow"][codes.notna().to_numpy()])


def test_aliases_and_territories_are_unambiguous():
    for system in countries.SYSTEMS:
        rows = countries.get_code_table(system)
        middle_year = (rows["first_year"] + rows["last_year"].clip(upper=2030)) // 2
        assert list(countries.to_cow(rows["value"], middle_year, system)) == list(rows["cow"])
        assert not any(registry.find_territory(code, system) for code in rows["value"])


def test_polity_codes_match_polity_names(sources):
    polity = read_table(sources.fetch_path("polity"), used=[]).query("year > 1945")
    by_code, by_name = (
        countries.to_cow(polity[f"polity_annual_{column}"], polity["year"], system)
        for column, system in [("ccode", "polity"), ("country", "name")]
    )
    assert by_code.fillna(0).tolist() == by_name.fillna(0).tolist()
    assert by_code.isna().sum() < 20


def test_vdem_ids_match_vdem_cow_codes(sources):
    vdem = (
        sources.read_table("vdem")
        .query("year > 1945 and year != 1990")
        .dropna(subset="vdem_cowcode")
    )
    actual = countries.to_cow(vdem["country_id"], vdem["year"], "vdem")
    is_matched = ~actual.isna()
    assert is_matched.sum() > 11_000
    assert (actual[is_matched] == vdem["vdem_cowcode"][is_matched].to_numpy()).all()

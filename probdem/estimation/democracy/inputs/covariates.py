"""The state-year covariates: one function each, whose docstring is its rule in the codebook."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from probdem import countries
from probdem.estimation.democracy.inputs import overrides
from probdem.estimation.democracy.inputs.keys import (
    FIRST_YEAR,
    STATE_YEAR,
    add_cow_codes,
    find_last_year,
    index_by_state_year,
)
from probdem.estimation.sources import Sources, require_unique

type CodingRule = Callable[[Sources], pd.Series]


class Covariate(NamedTuple):
    source_name: str
    rule: CodingRule  # returns the values, indexed by cow and year


COVARIATES: dict[str, Covariate] = {}
_UNITED_STATES, _YUGOSLAVIA = 2, 345
_YUGOSLAVIA_LAST_YEAR = 2006  # by that December it was Serbia, which has its own row
_UN_SESSION_ZERO_YEAR = 1945
_UCDP_INTERNAL_TYPES = (3, 4)
_DPI_SYSTEMS = {0: 0.0, 1: 0.0, 2: 1.0}  # presidential, assembly-elected president, parliamentary


def register_covariate(name: str, *, source_name: str) -> Callable[[CodingRule], CodingRule]:
    """Return a decorator that makes a coding rule available to formulas as `name`."""

    def register_rule(rule: CodingRule) -> CodingRule:
        COVARIATES[name] = Covariate(source_name, rule)
        return rule

    return register_rule


def _fill_eventless_years(values: pd.Series, last_year: int) -> pd.Series:
    """For a source that lists events, set each unlisted state-year up to `last_year` to 0."""
    index = countries.build_state_years(FIRST_YEAR, last_year).set_index(STATE_YEAR).index
    return values.reindex(index, fill_value=0.0)


def _load_gdp_column(sources: Sources, column: str) -> pd.Series:
    gdp = sources.read_table("gdp")
    lagged = gdp[["gwcode", "year", "mrgdppc"]].assign(year=gdp["year"] + 1)
    gdp = gdp.merge(lagged, on=["gwcode", "year"], how="left", suffixes=("", "_lag"))
    gdp["growth"] = gdp["mrgdppc"] / gdp["mrgdppc_lag"] - 1
    is_dissolved = (gdp["gwcode"] == _YUGOSLAVIA) & (gdp["year"] == _YUGOSLAVIA_LAST_YEAR)
    return index_by_state_year(add_cow_codes(gdp[~is_dissolved], "gwcode", "gw"), column, "gdp")


@register_covariate("gdp_pc", source_name="gdp")
def code_gdp_pc(sources: Sources) -> pd.Series:
    """GDP per head, in thousands of 2011 dollars at purchasing power parity."""
    return _load_gdp_column(sources, "mrgdppc") / 1000


@register_covariate("growth", source_name="gdp")
def code_growth(sources: Sources) -> pd.Series:
    """Change in GDP per head since the year before, as a share."""
    return _load_gdp_column(sources, "growth")


@register_covariate("ideal_distance", source_name="ideal_points")
def code_ideal_distance(sources: Sources) -> pd.Series:
    """Absolute distance from the United States' ideal point in that year's UN General Assembly."""
    table = sources.read_table("ideal_points")
    table = table.assign(year=table["session"] + _UN_SESSION_ZERO_YEAR)
    points = index_by_state_year(add_cow_codes(table, "ccode", "cow"), "IdealPoint", "ideal_points")
    return points.sub(points.loc[_UNITED_STATES], level="year").abs()


@register_covariate("cat_ratifier", source_name="cat")
def code_cat_ratifier(sources: Sources) -> pd.Series:
    """1 from the year in which the state became a party to the Convention Against Torture."""
    parties = require_unique(sources.read_table("cat"), ["iso2"], "cat")
    accessions = add_cow_codes(parties, "iso2", "iso2", "year ratification or accession")
    states = countries.build_state_years(FIRST_YEAR, accessions["year"].max())
    states["party"] = states["year"] >= states["cow"].map(accessions.set_index("cow")["year"])
    return index_by_state_year(states, "party", "cat")


@register_covariate("cat_share", source_name="cat")
def code_cat_share(sources: Sources) -> pd.Series:
    """The share of that year's states that are parties to the Convention Against Torture."""
    return code_cat_ratifier(sources).groupby("year").transform("mean")


@register_covariate("mountains", source_name="terrain")
def code_mountains(sources: Sources) -> pd.Series:
    """Per cent of the land that is mountainous."""
    states = countries.build_state_years(FIRST_YEAR, find_last_year(sources))
    terrain = states.merge(sources.read_table("terrain"), left_on="cow", right_on="ccode")
    return np.expm1(index_by_state_year(terrain, "newlmtnest", "terrain"))


@register_covariate("elf", source_name="fearon_laitin")
def code_elf(sources: Sources) -> pd.Series:
    """Ethnolinguistic fractionalization, from 0 to 1."""
    table = add_cow_codes(sources.read_table("fearon_laitin"), "ccode", "cow")
    return index_by_state_year(table, "ethfrac", "fearon_laitin")


@register_covariate("polarization", source_name="creg")
def code_polarization(sources: Sources) -> pd.Series:
    """Ethnic polarization, from 0 to 1. The paper does not say which index it uses."""
    table = add_cow_codes(sources.read_table("creg"), "ccode", "cow").dropna(subset="ethpol")
    # A union's last year has rows for it and for its successor, whose creg_ccode differs.
    is_dissolved = table.duplicated(STATE_YEAR, keep=False) & (
        table["creg_ccode"] == table["ccode"]
    )
    return index_by_state_year(table[~is_dissolved], "ethpol", "creg")


def _expand_dispute_years(sources: Sources) -> pd.DataFrame:
    disputes = sources.read_table("disputes")
    spans = zip(disputes["styear"], disputes["endyear"], strict=True)
    disputes["year"] = [range(first_year, last_year + 1) for first_year, last_year in spans]
    years = add_cow_codes(disputes.explode("year", ignore_index=True), "ccode", "cow")
    return years.groupby([*STATE_YEAR, "dispnum"], as_index=False)[["hostlev"]].max()


@register_covariate("hostility", source_name="disputes")
def code_hostility(sources: Sources) -> pd.Series:
    """The state's mean hostility (1 to 5) in its militarized disputes that year; 0 without any."""
    years = _expand_dispute_years(sources)
    return _fill_eventless_years(years.groupby(STATE_YEAR)["hostlev"].mean(), years["year"].max())


@register_covariate("interstate_conflict", source_name="disputes")
def code_interstate_conflict(sources: Sources) -> pd.Series:
    """1 if the state was in a militarized interstate dispute that year."""
    return (code_hostility(sources) > 0).astype(float)


@register_covariate("intrastate_conflict", source_name="armed_conflicts")
def code_intrastate_conflict(sources: Sources) -> pd.Series:
    """1 if the government fought an internal armed conflict that year (UCDP types 3 and 4)."""
    conflicts = sources.read_table("armed_conflicts")
    internal = conflicts[conflicts["type_of_conflict"].isin(_UCDP_INTERNAL_TYPES)]
    counts = add_cow_codes(internal, "gwno_a", "gw").groupby(STATE_YEAR).size()
    in_conflict = _fill_eventless_years(counts.clip(upper=1).astype(float), conflicts["year"].max())
    return in_conflict.drop(FIRST_YEAR, level="year")  # UCDP starts in 1946


@register_covariate("crises", source_name="crises")
def code_crises(sources: Sources) -> pd.Series:
    """How many of five crises were under way: banking, currency, inflation, domestic and external
    default."""
    table = add_cow_codes(sources.read_table("crises"), "CC3", "iso3", "Year")
    crisis_columns = table.filter(
        regex="^(Banking Crisis|Currency Crises|Inflation Crises|Domestic_Debt_In|.*DEBT 1:)"
    )
    flags = crisis_columns.apply(pd.to_numeric, errors="coerce").clip(upper=1)
    table = table.assign(crises=flags.sum(axis=1, min_count=1))
    return index_by_state_year(table, "crises", "crises")


@register_covariate("urban", source_name="urban")
def code_urban(sources: Sources) -> pd.Series:
    """The urban share of the population, from 0 to 1."""
    wide = sources.read_table("urban").set_index("Country Code").filter(regex=r"^\d{4}$")
    long = wide.reset_index().melt("Country Code", var_name="year", value_name="urban")
    return index_by_state_year(add_cow_codes(long, "Country Code", "iso3"), "urban", "urban") / 100


@register_covariate("military_personnel", source_name="capabilities")
def code_military_personnel(sources: Sources) -> pd.Series:
    """Military personnel, in per cent of the population."""
    table = add_cow_codes(sources.read_table("capabilities"), "ccode", "cow")
    table["percent"] = 100 * table["milper"] / table["tpop"]
    return index_by_state_year(table, "percent", "capabilities")


@register_covariate("parliamentary", source_name="dpi")
def code_parliamentary(sources: Sources) -> pd.Series:
    """1 for a parliamentary system; 0 for a president, whether elected directly or by assembly.
    Changes of system after DPI's last year are in the overrides."""
    table = add_cow_codes(sources.read_table("dpi"), "gwno", "gw")
    table["parliamentary"] = table["system"].map(_DPI_SYSTEMS)
    values = index_by_state_year(table, "parliamentary", "dpi")
    return values.combine_first(overrides.load_state_year_values("parliamentary"))

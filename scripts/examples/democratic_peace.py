"""Do democracies start fewer disputes with each other? Directed dyads, 1951-2008.

Usage: scripts/run python scripts/examples/democratic_peace.py

A logit of starting a militarized dispute on both sides' democracy in the year before, and their
product, among dyads that are contiguous or include a major power. Errors are dyad-robust.
"""

import numpy as np
import pandas as pd

import probdem
from probdem import countries
from probdem.estimation.democracy.agreement import load_polity_and_aclp
from probdem.estimation.sources import Sources

CONTROLS = "contiguous + major_1 + major_2 + power_share + peace + I(peace**2) + I(peace**3)"
DYAD = ["ccode1", "ccode2"]


def expand_spells(spells, first_years, last_years):
    """Return one row for each year of each spell."""
    bounds = zip(first_years, last_years, strict=True)
    years = [range(int(first), int(last) + 1) for first, last in bounds]
    return spells.assign(year=years).explode("year").astype({"year": int})


def build_dyads(sources):
    capabilities = sources.read_table("capabilities").query("1946 <= year <= 2008")[
        ["ccode", "year", "cinc"]
    ]
    states = countries.build_state_years(1946, 2008)[["cow", "year"]].rename(
        columns={"cow": "ccode"}
    )
    majors = sources.read_table("major_powers")
    majors = expand_spells(majors[["ccode"]], majors["styear"], majors["endyear"]).assign(major=1)
    states = states.merge(capabilities).merge(majors, how="left").fillna({"major": 0})
    table = states.merge(states, on="year", suffixes=("_1", "_2"))
    table = table.rename(columns={"ccode_1": "ccode1", "ccode_2": "ccode2"}).query(
        "ccode1 != ccode2"
    )

    borders = sources.read_table("contiguity").query("1 <= conttype <= 5")
    first, last = (pd.to_datetime(borders[end], unit="D").dt.year for end in ("stdate", "enddate"))
    borders = expand_spells(borders[DYAD], first, last).drop_duplicates().assign(contiguous=1)
    table = table.merge(borders, how="left").fillna({"contiguous": 0})
    table = table.query("contiguous + major_1 + major_2 > 0")

    disputes = sources.read_table("dyadic_disputes")
    disputes["starts"] = disputes[["cowmidonset", "sidea1", "orig1", "orig2"]].min(axis=1)
    table = table.merge(disputes[[*DYAD, "year", "starts"]], how="left").sort_values(
        [*DYAD, "year"]
    )
    dyad_keys = [table[side] for side in DYAD]
    last_dispute = table["year"].where(table["starts"].notna()).groupby(dyad_keys).shift()
    peace_start = (
        last_dispute.groupby(dyad_keys)
        .ffill()
        .fillna(table["year"].groupby(dyad_keys).transform("min"))
    )
    return table.assign(
        starts=table["starts"].fillna(0),
        peace=(table["year"] - peace_start) / 10,
        power_share=np.divide(table["cinc_1"], table["cinc_1"] + table["cinc_2"]),
    ).query("year > 1950")


def estimate_effects(sources):
    """Return each measure's effects on the log odds, on a common sample of dyad-years."""
    table, rivals = build_dyads(sources), load_polity_and_aclp(sources, lag=1)
    for side in "12":
        table = table.join(rivals.add_suffix(f"_{side}_lag1"), on=[f"ccode{side}", "year"])
    panel = probdem.attach(table.dropna(), "democracy", country=tuple(DYAD), system="cow", lags=[1])
    rows = []
    for measure in ("democracy", "polity", "aclp"):
        initiator, target = f"{measure}_1_lag1", f"{measure}_2_lag1"
        fit = probdem.regress(
            f"starts ~ {initiator} * {target} + {CONTROLS}", panel, family="logit"
        )
        effects = {
            "democratic target, for an autocracy": {target: 1},
            "democratic target, for a democracy": {target: 1, f"{initiator}:{target}": 1},
            "democratic initiator, against an autocracy": {initiator: 1},
            "two democracies, against two autocracies": {
                initiator: 1,
                target: 1,
                f"{initiator}:{target}": 1,
            },
        }
        for effect, weights in effects.items():
            combined = fit.linear_combination(weights)[["estimate", "conf_low", "conf_high"]]
            rows.append({"effect": effect, "measure": measure, **combined.iloc[0], "n": fit.nobs})
    return pd.DataFrame(rows).sort_values("effect", kind="stable")


if __name__ == "__main__":
    print(estimate_effects(Sources()).to_string(index=False, float_format="%.2f"))

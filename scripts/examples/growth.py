"""Does democracy change growth, and at which incomes? Country-years, 1951-2008.

Usage: scripts/run python scripts/examples/growth.py

`democracy` is built from no economic variable, so it can be modeled with income and growth. It
is lagged, and last year's income is controlled for.
"""

import pandas as pd

import probdem
from probdem.estimation.democracy.agreement import load_polity_and_aclp
from probdem.estimation.democracy.inputs import covariates
from probdem.estimation.sources import Sources

INCOMES = [1, 4, 12, 30]  # thousands of 2011 dollars per capita


def estimate_effects(sources):
    """Return each measure's effect on annual growth in percentage points, on a common sample."""
    income = covariates.code_gdp_pc(sources).rename(lambda year: year + 1, level="year")
    table = pd.DataFrame({"next_growth": 100 * covariates.code_growth(sources), "gdp_pc": income})
    table = (
        table.join(load_polity_and_aclp(sources, lag=1))
        .dropna()
        .reset_index()
        .query("1950 < year <= 2008")
    )
    panel = probdem.attach(table, "democracy", country="cow", system="cow", lags=[1])
    rows = []
    for measure in ("democracy_lag1", "polity", "aclp"):
        fit = probdem.regress(f"next_growth ~ {measure} * log(gdp_pc) | cow + year", panel)
        effects = fit.marginal_effect(measure, at={"gdp_pc": INCOMES})
        rows.append(
            effects[["gdp_pc", "estimate", "conf_low", "conf_high"]].assign(
                measure=measure, n=fit.nobs
            )
        )
    return (
        pd.concat(rows)
        .set_index(["gdp_pc", "measure"])
        .sort_index(level=0, sort_remaining=False)
        .reset_index()
    )


if __name__ == "__main__":
    print(estimate_effects(Sources()).to_string(index=False, float_format="%.2f"))

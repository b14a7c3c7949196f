"""Does growth change after a country democratizes? An event study of 1951-2019.

Usage: scripts/run python scripts/examples/democratization.py [FIGURE.png]

GDP per head is from Fariss, Anders, Markowitz and Barnum (2022). democratization.R does the same.
"""

import sys

import numpy as np

import probdem
from probdem import plots
from probdem.estimation.sources import Sources


def build_panel(sources):
    """Return growth in percent, with a treatment that is 1 from the first lasting transition."""
    gdp = sources.read_table("gdp")[["gwcode", "year", "mrgdppc"]]
    previous = gdp.assign(year=gdp["year"] + 1)
    data = gdp.merge(previous, on=["gwcode", "year"], suffixes=("", "_previous"))
    data["growth"] = 100 * np.log(data["mrgdppc"] / data["mrgdppc_previous"])
    treated = probdem.load("democracy").derive_transition(0.5, min_years=4, name="treated")
    return probdem.attach(data.query("1950 < year <= 2019"), treated, country="gwcode", system="gw")


def interpret_fit(fit):
    average, p_value = fit.average_effect().iloc[0], fit.test_pretrend()["p_value"].item()
    includes_zero = average["conf_low"] < 0 < average["conf_high"]
    return (
        f"From the year of a transition to ten years after it, growth differs by "
        f"{average['estimate']:+.2f} points a year from that of the year before it, net of the "
        f"change in states that never democratize. The 95% interval, {average['conf_low']:.2f} to "
        f"{average['conf_high']:.2f}, {'includes' if includes_zero else 'excludes'} zero. The "
        f"earlier years {'differ' if p_value < 0.05 else 'do not differ significantly'} from the "
        f"year before the transition (p = {p_value:.2f}). The estimate is causal only if both "
        "groups would have grown in parallel, which fails if recessions bring on transitions."
    )


if __name__ == "__main__":
    fit = probdem.fit_event_study("growth", build_panel(Sources()), "treated", range(-5, 11))
    print(fit, interpret_fit(fit), sep="\n\n")
    figure = plots.event_study({"uncertain dates": fit, "dates of the mean": fit.refit("mean")})
    figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "democratization.png", dpi=110)

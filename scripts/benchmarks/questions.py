"""Questions to the draws and an event study, on `democracy` and on ten times its units.

Times are CPU seconds. The loop of fixest's sunab is timed on one draw, and scaled to all. It
gets only the years from 2000, since one fit on all years takes minutes, so its time is a minimum.
"""

import subprocess
import time
import timeit

import numpy as np
import pandas as pd

import probdem
from probdem import Draws

SUNAB = """
suppressMessages(library(fixest)); setFixest_nthreads(1); data <- read.csv(file("stdin"))
cat(system.time(suppressWarnings(suppressMessages(
  feols(y ~ sunab(onset, year) | unit + year, data, cluster = ~unit)
)))[["user.self"]])
"""


def run_benchmarks():
    democracy = probdem.load("democracy")
    keys = pd.concat(
        democracy.keys.assign(cow=democracy.keys["cow"] + 1000 * copy) for copy in range(10)
    )
    values = np.vstack([np.roll(democracy.values, 100 * copy, axis=1) for copy in range(10)])
    yield from _time_measure(
        Draws("x", keys, values, error="row", system="unit"), has_targets=False
    )
    yield from _time_measure(democracy, has_targets=True)


def _time_cpu(function):
    return min(timeit.repeat(function, timer=time.process_time, number=1, repeat=2))


def _time_measure(measure, has_targets):
    system, units = measure.system, measure.keys[measure.system].unique()
    groups, weights = {unit: unit // 100 for unit in units}, {unit: unit for unit in units}
    size, target = f"{len(units):,} units", "under 0.2 s" if has_targets else ""
    for name, function in {
        "compare_years": lambda: measure.compare_years(2010, 2020),
        "rank_units": lambda: measure.rank_units(2020),
        "average_groups": lambda: measure.average_groups(groups, weights).summary(0.95),
    }.items():
        yield f"{name}, {size}", f"{_time_cpu(function):.3f} s", target
    yield f"derive_transition, {size}", f"{_time_cpu(measure.derive_transition):.2f} s", ""
    treated = measure.derive_transition(name="treated")
    data = measure.keys.assign(y=np.random.default_rng(0).normal(size=len(measure.keys)))
    panel = probdem.attach(data, treated, country=system, system=system)
    duration = _time_cpu(lambda: probdem.fit_event_study("y", panel, horizons=range(-5, 11)))
    yield f"an event study, 16 horizons, {size}", f"{duration:.2f} s", "under 3 s" * has_targets
    if has_targets:
        loop_duration = _time_sunab(data, treated) * treated.n_draws
        result = f"over {loop_duration:,.0f} s, {loop_duration / duration:,.0f} times as long"
        yield "a loop of sunab over the draws", result, "at least 100 times"


def _time_sunab(data, treated):
    """Return the time of the first draw's fit, without the units that are always treated."""
    table = data.assign(unit=treated.grid.unit_indices)
    treated_years = table["year"].where(treated.values[:, 0] == 1, 9999)
    table["onset"] = treated_years.groupby(table["unit"]).transform("min")
    table = table[table["year"] >= 2000]
    table = table[table["onset"] > table.groupby("unit")["year"].transform("min")]
    return float(subprocess.check_output(["Rscript", "-e", SUNAB], input=table.to_csv(), text=True))

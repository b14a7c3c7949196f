"""Effects, tests, plots and tables of a calibrated fit, on a small panel and on dyads."""

import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import probdem
from probdem import plots
from scripts.benchmarks.timing import time_function

FORMULA = "event ~ {score} * z + w + kind | year"
MARGINALEFFECTS = """
suppressMessages({library(fixest); library(marginaleffects)}); options(marginaleffects_safe = FALSE)
d <- read.csv("panel.csv")
fit <- feglm(as.formula(commandArgs(TRUE)), d, binomial(), cluster = ~cow, notes = FALSE)
cat(min(replicate(2, system.time(suppressWarnings(avg_slopes(fit)))[["elapsed"]])))
"""


def run_benchmarks():
    measure = probdem.load("democracy")
    keys = measure.keys.query("year >= 1960")
    states = keys.query("year > 2000")
    dyads = states.merge(states, on="year").query("cow_x < cow_y")
    with warnings.catch_warnings(action="ignore", category=probdem.AnalysisWarning):
        for data, country, score in (
            (keys, "cow", "democracy"),
            (dyads, ["cow_x", "cow_y"], "democracy_min"),
        ):
            panel = probdem.attach(_simulate_columns(data), measure, country=country, system="cow")
            yield from _time_reports(panel, score)


def _simulate_columns(keys: pd.DataFrame) -> pd.DataFrame:
    rng, n_rows = np.random.default_rng(0), len(keys)
    z, w = rng.normal(size=(2, n_rows))
    event = (z + rng.logistic(size=n_rows) > 0) * 1
    return keys.assign(z=z, w=w, kind=rng.choice(list("abc"), n_rows), event=event)


def _time_reports(panel, score):
    formula = FORMULA.format(score=score)
    fit = probdem.regress(formula, panel, family="logit")
    tasks = {
        "average slopes of all variables": fit.average_slopes,
        "a contrast": lambda: fit.contrast(score, [0, 1]),
        "predictions for a table of all rows": lambda: fit.predict(panel.data.assign(z=0)),
        "a plot of predictions": lambda: plots.predictions(fit, score),
        "a Wald test": lambda: fit.wald([score, f"{score}:z"]),
        "a table": lambda: probdem.table(fit),
    }
    durations = {label: time_function(task) for label, task in tasks.items()}
    for label, duration in durations.items():
        yield f"{label}, logit on {fit.nobs:,} rows", f"{duration:.3f} s", ""
    if len(panel.keys) == 1:
        with tempfile.TemporaryDirectory() as directory:
            panel.data.to_csv(Path(directory) / "panel.csv")
            command = ["Rscript", "-e", MARGINALEFFECTS, formula]
            peer_duration = float(subprocess.check_output(command, cwd=directory))
        ratio = peer_duration / durations["average slopes of all variables"]
        yield "marginaleffects' avg_slopes on one uncorrected fit", f"{ratio:.0f} times as long", ""

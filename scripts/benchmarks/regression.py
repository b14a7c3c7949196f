"""Regression against loops of fixest over the draws, with default settings on both sides.

PROBDEM_BASELINE may name another checkout of probdem, which is then timed in the same run. Each
task runs in a new process, since peak memory is per process and a process imports one checkout.
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import probdem
from scripts.benchmarks.timing import BenchmarkRow, time_function

ROOT = Path(__file__).parents[2]
ROW_COUNT = 9500
LOOP_DRAW_COUNT = 100
COMMAND_REPEAT_COUNT = 5
MODELS = [("gaussian", 1), ("gaussian", 3), ("gaussian", 10), ("logit", 1)]  # with control counts
METHODS = ("calibrated", "composition")
TARGETS = {("gaussian", "calibrated"): "200 times", ("logit", "composition"): "100 times"}
FIXEST = """
suppressMessages(library(fixest)); setFixest_notes(FALSE)
d <- read.csv("panel.csv")
draws <- matrix(readBin("draws.bin", "double", file.size("draws.bin") / 8), nrow(d))
formula <- as.formula(commandArgs(TRUE)[1])
fit <- if (commandArgs(TRUE)[2] == "logit") \\(...) feglm(..., family = binomial()) else feols
fit_draw <- function(i) {
  d$x <- draws[, i]
  model <- fit(formula, d, cluster = ~cow)
  c(coef(model)[["x"]], vcov(model)["x", "x"])
}
for (i in 1:3) fit_draw(i) # loading and compiling must not be scaled with the loop
duration <- system.time(slopes <- vapply(seq_len(ncol(draws)), fit_draw, numeric(2)))
cat(duration[["elapsed"]], format(mean(slopes[1, ]), digits = 12))
"""


class Checkouts:
    """Runs commands in `directory`, on this checkout and then on the baseline, if there is one."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        (directory / "scripts").symlink_to(ROOT / "scripts")
        paths = [ROOT, *filter(None, [os.environ.get("PROBDEM_BASELINE")])]
        # Both have cached bytecode, as an installed package does.
        shared = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(directory / "bytecode")}
        self.environments = [
            os.environ | shared | {"PYTHONPATH": str(Path(path).resolve())} for path in paths
        ]

    def run_command(self, command: list[str], index: int = 0) -> bytes:
        return subprocess.check_output(command, cwd=self.directory, env=self.environments[index])

    def run_task(self, name: str, index: int = 0) -> Any:
        command = [sys.executable, "-m", "scripts.benchmarks.regression", name]
        return json.loads(self.run_command(command, index))

    def run_task_on_each(self, name: str) -> list[Any]:
        return [self.run_task(name, index) for index in range(len(self.environments))]


def run_benchmarks() -> Iterator[BenchmarkRow]:
    with tempfile.TemporaryDirectory() as directory:
        checkouts = Checkouts(Path(directory))
        yield from compare_with_fixest(checkouts)
        yield compare_commands(checkouts)
        yield from map(tuple, checkouts.run_task("time_factors"))
        results = checkouts.run_task_on_each("time_dyads")
        yield (
            "1.5 million directed dyads, with dyad and year effects and dyad-robust errors",
            f"{_format_durations([duration for duration, _ in results])}; {results[0][1]:.1f} GB",
            "a third of the baseline",
        )


def compare_with_fixest(checkouts: Checkouts) -> Iterator[BenchmarkRow]:
    results = checkouts.run_task_on_each("time_models")
    (checkouts.directory / "loop.R").write_text(FIXEST, encoding="utf-8")
    for index, (family, control_count) in enumerate(MODELS):
        formula, result = _build_formula(family, control_count), results[0][index]
        output = checkouts.run_command(["Rscript", "loop.R", formula, family])
        loop_duration, slope = map(float, output.split())
        if abs(result["slope"] - slope) > 1e-6:
            raise SystemExit(f"{formula} gives {result['slope']}, and fixest gives {slope}.")
        loop_duration *= result["draw_count"] / LOOP_DRAW_COUNT
        for method in METHODS:
            durations = [checkout[index][method] for checkout in results]
            yield (
                f"{family}, {method}, {control_count} control{'s' * (control_count > 1)}",
                f"{_format_durations(durations)}; fixest loop {loop_duration:.1f} s (scaled from "
                f"{LOOP_DRAW_COUNT} draws); {loop_duration / durations[0]:.0f} times as fast",
                TARGETS.get((family, method), ""),
            )


def compare_commands(checkouts: Checkouts) -> BenchmarkRow:
    command = [str(Path(sys.executable).with_name("probdem")), "regress", "panel.csv"]
    command += ["y ~ democracy + z0 | cow + year", "--country", "cow", "--system", "cow"]
    indices = range(len(checkouts.environments))
    # The checkouts alternate, so that a change in the machine's speed affects both.
    rounds = [
        [time_function(partial(checkouts.run_command, command, index), 1) for index in indices]
        for _ in range(1 + COMMAND_REPEAT_COUNT)
    ]
    durations = [statistics.median(column) for column in zip(*rounds[1:], strict=True)]
    return (
        f"`probdem regress`, a file of {ROW_COUNT:,} rows, start to end",
        _format_durations(durations),
        "half of the baseline",
    )


def _format_durations(durations: list[float]) -> str:
    current, *baselines = durations
    shares = (f", {current / baseline:.2f} of {baseline:.3g} s" for baseline in baselines)
    return f"{current:.3g} s{''.join(shares)}"


def _build_formula(family: str, control_count: int) -> str:
    controls = " + ".join(f"z{index}" for index in range(control_count))
    return f"{'event' if family == 'logit' else 'y'} ~ x + {controls} | cow + year"


def _load_democracy(draws: slice = slice(None)) -> probdem.Draws:
    """Return it under the R loop's name, with row error and coded inputs: the costlier kind."""
    measure = probdem.load("democracy", version="2.0.0")  # a release that every checkout has
    return probdem.Draws(
        "x", measure.keys, measure.values[:, draws], error="row", inputs=measure.coded_inputs
    )


def _simulate_panel(measure: probdem.Draws, rows: np.ndarray) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    truth = measure.values[rows, 0]
    control_count = max(count for _, count in MODELS)
    controls = {f"z{index}": truth + rng.normal(size=len(rows)) for index in range(control_count)}
    predictor = 0.5 * truth + 0.5 * controls["z0"]
    return measure.keys.iloc[rows].assign(
        y=predictor + rng.normal(size=len(rows)),
        event=(predictor + rng.logistic(size=len(rows)) > 0) * 1,
        **controls,
    )


def _fit_slope(data: pd.DataFrame, measure: probdem.Draws, formula: str, **options: Any) -> float:
    panel = probdem.attach(data, measure, country="cow", system="cow")
    return probdem.regress(formula, panel, **options).tidy().set_index("term")["estimate"]["x"]


def _get_peak_gigabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e9 if sys.platform == "darwin" else 1e6)


def time_models() -> list[dict[str, float]]:
    """Time each of `MODELS`, and write its data for the R loop and for the command."""
    measure, subset = _load_democracy(), _load_democracy(slice(LOOP_DRAW_COUNT))
    rows = np.flatnonzero(measure.keys["year"] >= 1950)[:ROW_COUNT]
    data = _simulate_panel(measure, rows)
    data.to_csv("panel.csv", index=False)
    subset.values[rows].T.tofile("draws.bin")
    results = []
    for family, control_count in MODELS:
        fit = partial(
            _fit_slope, data, formula=_build_formula(family, control_count), family=family
        )
        result = {"slope": fit(subset, method="composition"), "draw_count": measure.n_draws}
        for method in METHODS:
            result[method] = time_function(partial(fit, measure, method=method), 5)
        results.append(result)
    return results


def time_factors() -> list[BenchmarkRow]:
    measure, results = _load_democracy(), []
    for row_count, methods in ((10_000, (*METHODS, "mean")), (300_000, ("calibrated",))):
        rows = np.random.default_rng(0).integers(len(measure.keys), size=row_count)
        fit = partial(_fit_slope, _simulate_panel(measure, rows), measure)
        for method in methods:
            absorbed, dummies = (
                time_function(partial(fit, f"y ~ x + z0 {effects}", method=method))
                for effects in ("| cow + year", "+ factor(cow) + factor(year)")
            )
            results.append(
                (
                    f"`factor(cow) + factor(year)`, {method}, {row_count:,} rows",
                    f"{dummies:.2f} s, {_get_peak_gigabytes():.1f} GB; "
                    f"{dummies / absorbed:.1f} times `| cow + year`",
                    "5 times, 2 GB",
                )
            )
    return results


def time_dyads() -> tuple[float, float]:
    """Return the duration for 1.5 million dyads, and the peak memory in gigabytes."""
    measure = _load_democracy()
    pairs = measure.keys.merge(measure.keys, on="year", suffixes=("_a", "_b"))
    pairs = pairs.query("cow_a != cow_b").sort_values("year", kind="stable")
    rng = np.random.default_rng(0)
    for row_count in (100_000, 1_500_000):  # the first only imports and caches what both need
        data = pairs.tail(row_count).assign(
            y=rng.normal(size=row_count), z=rng.normal(size=row_count)
        )
        start = time.perf_counter()
        panel = probdem.attach(data, measure, country=("cow_a", "cow_b"), system="cow")
        probdem.regress("y ~ x_min + z | cow_a^cow_b + year", panel).tidy()
    return time.perf_counter() - start, _get_peak_gigabytes()


if __name__ == "__main__":
    warnings.simplefilter("ignore", probdem.AnalysisWarning)
    print(json.dumps(globals()[sys.argv[1]]()))

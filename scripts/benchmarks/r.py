"""Start-up and regression from R, at both ends of the bridge, beside a loop over fixest.

PROBDEM_BASELINE may name another checkout of probdem, whose `pd_fit` is then timed in the same run.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from probdem.rbridge import installer
from scripts.benchmarks.timing import time_command

START = """
library(probdem)
invisible(pd_draws("s", data.frame(cow = 2, year = 2000), matrix(1:2, 1), error = "row"))
"""
FIRST_SCORES = """
library(probdem)
invisible(pd_attach(data.frame(cow = 2, year = 2000), "democracy", "cow", "cow"))
"""
# The outcome and the control are simulated, on every row of the measure.
REGRESSION = """
library(probdem)
time_task <- function(task) median(replicate(5, system.time(task())[["elapsed"]]))
measure <- pd_load(commandArgs(TRUE))
set.seed(1)
data <- transform(measure$keys, x = rnorm(length(cow)), y = rnorm(length(cow)))
panel <- pd_attach(data, measure, country = "cow", system = "cow")
formula <- as.formula(paste("y ~", measure$name, "+ x | cow + year"))
draw_count <- 50
run_loop <- function() {
  for (draw in seq_len(draw_count)) {
    data[[measure$name]] <- measure$values[, draw]
    vcov(fixest::feols(formula, data, cluster = ~cow, notes = FALSE))
  }
}
cat(
  nrow(data), ncol(measure$values),
  time_task(function() pd_regress(formula, panel)),
  time_task(function() pd_regress(formula, panel, method = "composition")),
  time_task(run_loop) * ncol(measure$values) / draw_count
)
"""
# Simulated outcomes on the country-years of eca. Prints the rows, and processor seconds.
FUNCTIONS = """
time_task <- function(task) min(replicate(2, sum(system.time(task())[1:2])))
set.seed(1)
data <- pd_load("eca")$keys
panel <- pd_attach(data, "eca", country = "cow", system = "cow")
n <- nrow(panel)
panel[c("a", "b", "c")] <- 0.3 * c(scale(panel$eca)) + matrix(rnorm(3 * n), n)
panel$y <- panel$a + rnorm(1000)[panel$cow] + rnorm(n)
panel$time <- rexp(n, exp(0.2 * panel$a))
panel$event <- runif(n) < 0.1
models <- list(
  function(d) survival::coxph(survival::Surv(time, event) ~ eca + a + b + c, d),
  function(d) lme4::lmer(y ~ eca + a + b + c + (1 | cow), d)
)
for (model in models) model(panel)
cat(n, sapply(models, function(model) time_task(function() pd_fit(panel, model, eca ~ a + b + c))))
"""


def time_model_functions() -> Iterator[tuple[str, str, str]]:
    with tempfile.TemporaryDirectory() as temporary_directory:
        (script := Path(temporary_directory) / "script.R").write_text(FUNCTIONS)

        def run_script(**variables: str) -> list[float]:
            command = [Path(sys.executable).with_name("probdem"), "rscript", script]
            output = subprocess.check_output(
                command, env=os.environ | variables, cwd=temporary_directory
            )
            return [float(number) for number in output.split()]

        row_count, *durations = run_script()
        baseline = os.environ.get("PROBDEM_BASELINE")
        baseline_durations = run_script(PYTHONPATH=baseline)[1:] if baseline else []
        for index, model in enumerate(("coxph", "lmer")):
            result = f"{durations[index]:.2f} s"
            if baseline:
                ratio = durations[index] / baseline_durations[index]
                result += f", {ratio:.2f} of {baseline_durations[index]:.1f} s"
            yield (
                f"pd_fit with {model}, three controls, {row_count:,.0f} rows (processor time)",
                result,
                "",
            )


def run_benchmarks() -> Iterator[tuple[str, str, str]]:
    yield from time_model_functions()
    with tempfile.TemporaryDirectory() as temporary_directory:
        library = Path(temporary_directory) / "library"
        script = Path(temporary_directory) / "script.R"
        installer.install_package(library)
        installer.ensure_private_library()
        launchers = {
            "probdem rscript": [str(Path(sys.executable).with_name("probdem")), "rscript"],
            "Rscript": ["env", f"R_LIBS={library}", "Rscript"],
        }
        for launcher, command in launchers.items():
            script.write_text(START)
            duration = time_command(*command, script)
            yield (
                f"{launcher}: start-up, to Python's first answer",
                f"{duration:.2f} s",
                "under 3 s",
            )
            script.write_text(FIRST_SCORES)
            duration = time_command(*command, script)
            yield f"{launcher}: start-up, and democracy attached", f"{duration:.2f} s", "under 3 s"
            script.write_text(REGRESSION)
            for measure in ("democracy", "eca"):
                output = subprocess.check_output([*command, str(script), measure])
                row_count, draw_count, calibrated, pooled, peer = map(float, output.split())
                size = f"{measure}, {row_count:,.0f} rows x {draw_count:,.0f} draws"
                yield (
                    f"{launcher}: calibrated, two-way fixed effects ({size})",
                    f"{calibrated:.2f} s",
                    "under 1 s",
                )
                yield (
                    f"{launcher}: composition, against a loop over fixest (scaled from 50 draws)",
                    f"{pooled:.2f} s, {peer / pooled:.0f} times as fast",
                    "",
                )

"""Fitting the democracy model. Needs the sources."""

import tempfile
from functools import partial

from probdem.estimation import democracy
from probdem.estimation.democracy.model import load_stan_model
from probdem.estimation.democracy.simulation import simulate_elections
from probdem.estimation.sources import Sources
from scripts.benchmarks.timing import time_command, time_function


def fit_specification(spec, inputs):
    return democracy.maximum_likelihood(democracy.build_model(spec, inputs))


def run_benchmarks():
    load_stan_model()
    inputs = democracy.build_inputs(Sources())
    for name in ("paper", "entrenchment"):
        seconds = time_function(partial(fit_specification, democracy.specification(name), inputs))
        label = f"maximum likelihood, `{name}`: 12 starts and standard errors"
        yield label, f"{seconds:.2f} s", "1 s"
    large_model = simulate_elections(15_000, 500, seed=11)
    seconds = time_function(partial(democracy.maximum_likelihood, large_model), repeat_count=1)
    yield "the same on 15,000 simulated elections", f"{seconds:.1f} s", ""
    model = democracy.build_model(democracy.specification("paper"), inputs)
    seconds = time_function(partial(democracy.random_splits, model), repeat_count=1)
    yield "200 out-of-sample refits", f"{seconds:.0f} s", "60 s"
    seconds = time_command("probdem", "paper", "coefficients", repeat_count=1)
    yield "`probdem paper coefficients`, from the sources", f"{seconds:.1f} s", ""
    with tempfile.TemporaryDirectory() as directory:
        arguments = ("build", "democracy", "-o", directory, "--estimates", directory)
        seconds = time_command("probdem", *arguments, repeat_count=1)
    yield "`probdem build democracy`", f"{seconds:.0f} s", "1200 s"

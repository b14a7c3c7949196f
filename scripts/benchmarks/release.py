"""Starting up, and reading, checking and plotting the shipped release."""

import sys
import tempfile
from pathlib import Path

import pandas as pd

import probdem
from probdem.catalog import open_release
from scripts.benchmarks.timing import time_command, time_function


def run_benchmarks():
    release = open_release()
    for measure in ("democracy", "eca"):
        duration = time_function(lambda measure=measure: probdem.load(measure), repeat_count=7)
        pandas_duration = time_function(
            lambda measure=measure: pd.read_csv(release.directory / f"{measure}_draws.csv.gz")
        )
        speedup = pandas_duration / duration
        result = f"{duration:.3f} s, {speedup:.0f} times as fast as pandas on the CSV"
        yield f"`load` of {measure}, with its checksums", result, "0.15 s"
    duration = time_command(sys.executable, "-c", "import probdem; probdem.load('democracy')")
    yield "the same in a new process, imports included", f"{duration:.2f} s", ""
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        commands = [
            (["--help"], [], "0.3 s"),
            (["info"], [], ""),
            (["verify"], [], "30 s"),
            (["diff", release.version, release.version], [], ""),
            (["plot", "democracy", "Japan", "India"], ["-o", directory / "plot.png"], ""),
        ]
        for arguments, output, target in commands:
            duration = time_command("probdem", *arguments, *output)
            yield f"`probdem {' '.join(arguments)}`", f"{duration:.2f} s", target
        duration = time_command("probdem", "archive", "-o", directory / "a.zip", repeat_count=1)
        yield "`probdem archive`", f"{duration:.1f} s", ""

"""Four published measures, from the file to a corrected two-way fit, in a fresh process.

PROBDEM_SOURCES must name a directory that holds the files below, which probdem does not download.
Neither kind nor persistence is stated, which is the slowest case. Times include starting up.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

# The file, how R reads it, the measure's columns, its keys, and the model.
CASES = {
    "Fariss": (
        "fariss/LHRS-v4.02-2021.csv",
        "read.csv(path)",
        'mean="theta_mean", sd="theta_sd"',
        'country="COW", system="cow", year="YEAR"',
        "x ~ democracy | COW + YEAR",
    ),
    "SWIID": (
        "swiid/swiid_summary.csv",
        "read.csv(path)",
        'mean="gini_disp", sd="gini_disp_se"',
        'country="country", system="name"',
        "democracy ~ x | country + year",
    ),
    "Hanson and Sigman": (
        "state-capacity/StateCapacityDataset_v1.dta",
        "haven::read_dta(path)",
        'mean="Capacity", sd="Capacity_sd"',
        'country="ccode", system="polity"',
        "democracy ~ x | ccode + year",
    ),
    "Claassen": (
        "claassen/dem_mood_apsr.RData",
        "get(load(path))",
        'mean="SupDem_trim", lower="SupDem_l90", upper="SupDem_u90", level=0.9',
        'country="Country", system="name", year="Year"',
        "democracy ~ x + lnGDP_imp | Country + Year",
    ),
}
PYTHON = """import probdem, probdem.tables
table = probdem.tables.read_table({path!r})
x = probdem.Draws.from_summary("x", table, {columns}, {keys})
panel = probdem.attach(table, [x, "democracy"], {keys})
print(probdem.regress({formula!r}, panel))
"""
R = """library(probdem); path <- {path!r}
table <- {reader}
x <- pd_from_summary("x", table, {columns}, {keys})
panel <- pd_attach(table, list(x, "democracy"), {keys})
print(pd_regress({formula}, panel))
"""


def time_process(*command: object) -> str:
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run([str(argument) for argument in command], check=True, capture_output=True)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return f"{wall:.1f} s; {sum(after[:2]) - sum(before[:2]):.1f} s of CPU"


def run_benchmarks() -> Iterator[tuple[str, str, str]]:
    sources = Path(os.environ.get("PROBDEM_SOURCES", ""))
    with tempfile.TemporaryDirectory() as temporary_directory:
        script = Path(temporary_directory) / "script"
        for name, (file, reader, columns, keys, formula) in CASES.items():
            if not (sources / file).exists():
                yield name, f"not run: {file} is not in PROBDEM_SOURCES", ""
                continue
            parts = {"reader": reader, "columns": columns, "keys": keys, "formula": formula}
            for language, code, runner in (
                ("Python", PYTHON, [sys.executable]),
                ("R", R, ["probdem", "rscript"]),
            ):
                script.write_text(code.format(path=str(sources / file), **parts))
                yield f"{name}, five lines of {language}", time_process(*runner, script), "5 s"

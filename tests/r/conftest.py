import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from probdem import locations

PROBDEM = str(Path(sys.executable).with_name("probdem"))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    # Shared, so that later tests do not compile the Stan models again.
    (cache / "stan").symlink_to(locations.ensure_cache_directory("stan"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PROBDEM_CACHE", str(cache))
        patch.setenv("R_USER_DATA_DIR", str(tmp_path_factory.mktemp("data")))
        patch.delenv("PROBDEM_PYTHON", raising=False)
        patch.delenv("RETICULATE_PYTHON", raising=False)
        yield


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    """A temporary R library that `probdem install-r` has installed into."""
    directory = tmp_path_factory.mktemp("r") / "my library"
    subprocess.run([PROBDEM, "install-r", "--library", directory], check=True, capture_output=True)
    return directory


class Launcher:
    """Starts R code under `probdem rscript` or under Rscript."""

    def __init__(self, command, variables, directory):
        self.command, self.variables, self.directory = command, variables, directory

    def start_script(self, code, *arguments, **variables):
        (self.directory / "my script.R").write_text(code, encoding="utf-8")
        return subprocess.Popen(
            [*self.command, "my script.R", *arguments],
            cwd=self.directory,
            env=os.environ | self.variables | variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            # A shell's background job inherits SIG_IGN for SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def run_script(self, code, *arguments, stdin="", **variables):
        process = self.start_script(code, *arguments, **variables)
        output = process.communicate(stdin, timeout=300)
        return subprocess.CompletedProcess(process.args, process.returncode, *output)


@pytest.fixture
def rpy2_launcher(tmp_path):
    return Launcher([PROBDEM, "rscript"], {}, tmp_path)


@pytest.fixture
def reticulate_launcher(tmp_path, library):
    """An ordinary R session, whose Python cannot import rpy2."""
    stub_directory = tmp_path / "stubs"
    stub_directory.mkdir()
    (stub_directory / "rpy2.py").write_text("raise ModuleNotFoundError(name='rpy2')")
    return Launcher(
        ["Rscript"], {"R_LIBS": str(library), "PYTHONPATH": str(stub_directory)}, tmp_path
    )


@pytest.fixture(params=["rpy2_launcher", "reticulate_launcher"])
def launcher(request):
    return request.getfixturevalue(request.param)

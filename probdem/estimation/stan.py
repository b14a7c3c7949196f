"""Compilation of Stan programs, cached by a hash of their source and build options."""

import hashlib
import json
import logging
import shutil
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from filelock import FileLock

from probdem import locations
from probdem.errors import EstimationError, MissingExtraError, import_extra

STANC_OPTIONS = {"O1": True}
CPP_OPTIONS = {"STAN_NO_RANGE_CHECKS": True}


def import_cmdstanpy() -> ModuleType:
    """Import cmdstanpy and verify that CmdStan is installed."""
    cmdstanpy = import_extra("cmdstanpy", "estimate")
    cmdstanpy.utils.get_logger().setLevel(logging.ERROR)
    try:
        cmdstanpy.cmdstan_path()
    except ValueError as error:
        raise MissingExtraError(
            "Estimation requires CmdStan and a C++ compiler. Start the command with `scripts/run`, "
            "which installs both, or run `install_cmdstan`, or set CMDSTAN to an installed copy.",
            code="missing_extra",
        ) from error
    return cmdstanpy


def get_program_path(name: str) -> Path:
    """Return the path of stan/<name>.stan."""
    return locations.get_shipped_directory("stan") / f"{name}.stan"


def load_model(name: str) -> Any:
    """Return stan/<name>.stan as a `CmdStanModel`, compiling it on first use."""
    return compile_model(get_program_path(name))


def compile_model(path: Path) -> Any:
    """Return the program at `path` as a `CmdStanModel`, compiling it unless it is cached."""
    cmdstanpy = import_cmdstanpy()
    source = path.read_text(encoding="utf-8")
    # The executable links to libraries in CmdStan's directory, so that path is part of the key.
    cache_key = json.dumps([source, cmdstanpy.cmdstan_path(), STANC_OPTIONS, CPP_OPTIONS])
    digest = hashlib.sha256(cache_key.encode()).hexdigest()[:16]
    build_directory = locations.ensure_cache_directory("stan") / digest
    cached_source = build_directory / path.name
    # Holds the executable's name. It is written last, so it also marks a complete build.
    marker_file = build_directory / "executable"
    with FileLock(f"{build_directory}.lock"):
        if not marker_file.exists() or not cached_source.exists():
            print(f"Compiling {path.name} (a few minutes, once).", file=sys.stderr)
            shutil.rmtree(build_directory, ignore_errors=True)
            build_directory.mkdir()
            path.copy(cached_source)
            try:
                executable = cmdstanpy.compile_stan_file(
                    cached_source, stanc_options=dict(STANC_OPTIONS), cpp_options=dict(CPP_OPTIONS)
                )
            except ValueError as error:
                raise EstimationError(
                    f"{path.name} did not compile: {error}", code="stan_failed"
                ) from error
            marker_file.write_text(Path(executable).name)
    return cmdstanpy.CmdStanModel(
        stan_file=cached_source, exe_file=build_directory / marker_file.read_text()
    )

"""Installs the R package from its source, which is shipped in `rpackage`."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from probdem import file_output, locations
from probdem.errors import InputError, ProbdemError

SOURCE_DIRECTORY = Path(__file__).resolve().parent / "rpackage"
_PREPARE_SCRIPT = Path(__file__).resolve().parent / "prepare_library.R"
_INDEX_FILE = "Meta/package.rds"  # present in every installed R package, and in no source package
_FAST_INSTALL_FLAGS = ("--no-docs", "--no-byte-compile", "--no-test-load")
_CONNECTION_TEST = (
    ".libPaths(c(commandArgs(TRUE), .libPaths())); invisible(probdem:::connect_reticulate())"
)


def find_program(name: str) -> str:
    """Return the path of R or Rscript: in R_HOME if that is set, as in rpy2, else on the PATH."""
    home = os.environ.get("R_HOME")
    path = shutil.which(name, path=Path(home) / "bin" if home else None)
    if path is None:
        location = f"in R_HOME ({home})" if home else "on the PATH"
        raise ProbdemError(
            f"This requires R, which is not {location}. Install R, set R_HOME to the value of "
            "R.home(), or start the command with `scripts/run`, which installs everything.",
            code="r_not_found",
        )
    return path


def install_package(library: Path | None = None) -> Path:
    """Install the package and reticulate for ordinary R sessions; return the package directory."""
    rscript = find_program("Rscript")
    with _stage_source() as source:
        result_file = source.with_name("library.txt")
        arguments = [str(library.expanduser().absolute())] if library else []
        _run_command([rscript, str(_PREPARE_SCRIPT), str(result_file), *arguments])
        library = Path(result_file.read_text(encoding="utf-8").rstrip("\n"))
        target = library / "probdem"
        _require_replaceable(target)
        with suppress(ProbdemError):  # this only adds the vignette, and needs rmarkdown and pandoc
            _run_command([find_program("R"), "CMD", "build", str(source)], source.parent)
        # R CMD INSTALL deletes the target with any user's files in it, so it installs elsewhere.
        temporary_library = source.with_name("library")
        with file_output.stage_directory_update(
            target, index_file=_INDEX_FILE, managed_files=None
        ) as directory:
            _install_source(next(source.parent.glob("*.tar.gz"), source), temporary_library)
            shutil.copytree(temporary_library / "probdem", directory, dirs_exist_ok=True)
    _run_command([rscript, "-e", _CONNECTION_TEST, str(library)])
    return target


def _require_replaceable(directory: Path) -> None:
    is_empty = not directory.exists() or (directory.is_dir() and not any(directory.iterdir()))
    if not is_empty and not (directory / _INDEX_FILE).is_file():
        raise InputError(
            f"{directory} exists and is not an installed R package. Move it, or specify another "
            "library with --library.",
            code="file_exists",
        )


def ensure_private_library() -> Path:
    """Return a cached R library with the current source, for R sessions that Python starts."""
    digest = hashlib.sha256(f"{sys.executable} {Path(find_program('R')).resolve()}".encode())
    for pattern in ("DESCRIPTION", "NAMESPACE", "R/*.R"):
        for file in sorted(SOURCE_DIRECTORY.glob(pattern)):
            digest.update(file.read_bytes())
    library = locations.ensure_cache_directory("r") / digest.hexdigest()[:32]
    if not library.exists():
        from filelock import FileLock

        with FileLock(library.parent / "lock"):
            if not library.exists():
                with _stage_source() as source, file_output.stage_directory(library) as directory:
                    _install_source(source, directory, *_FAST_INSTALL_FLAGS)
    return library


@contextmanager
def _stage_source() -> Iterator[Path]:
    """Yield a temporary copy of the source that records the path of this Python."""
    with tempfile.TemporaryDirectory() as directory:
        source = Path(directory) / "probdem"
        shutil.copytree(SOURCE_DIRECTORY, source, copy_function=shutil.copyfile)
        (source / "inst").mkdir()
        (source / "inst" / "python.txt").write_text(f"{sys.executable}\n", encoding="utf-8")
        yield source


def _install_source(source: Path, library: Path, *flags: str) -> None:
    library.mkdir(exist_ok=True)
    _run_command([find_program("R"), "CMD", "INSTALL", f"--library={library}", *flags, str(source)])


def _run_command(command: list[str], working_directory: Path | None = None) -> None:
    process = subprocess.run(
        command,
        cwd=working_directory,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )
    if process.returncode:
        raise ProbdemError(
            f"The R package could not be installed. R's output:\n{process.stdout.strip()}",
            code="installation_failed",
        )

"""Atomic writes that never overwrite a user's file unless asked to.

All output is written to a hidden staging directory on the same file system, and then renamed.
"""

import os
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from hashlib import file_digest
from pathlib import Path

from probdem import locations
from probdem.errors import InputError, ProbdemError

_STAGING_PREFIX = ".probdem-unfinished-"


class WriteError(ProbdemError, OSError):
    """The operating system rejected a write, for example because the disk is full."""


def compute_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def has_checksum(path: Path, checksum: str) -> bool:
    return path.is_file() and compute_sha256(path) == checksum


@contextmanager
def stage_file(
    path: Path, *, overwrite: bool = False, record_checksum: bool = False
) -> Iterator[Path]:
    """Yield a temporary path, which is renamed to `path` if the block succeeds.

    Without `overwrite`, an existing file is replaced only if it has the same content, or is
    unmodified since probdem wrote it with `record_checksum`.
    """
    target = path.resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"{path} exists and is not a regular file.", code="file_exists")
    with create_staging_directory(target) as directory:
        staged_file = directory / path.name
        yield staged_file
        if target.exists() and not (
            overwrite or _has_same_content(target, staged_file) or _has_checksum_record(target)
        ):
            raise InputError(
                f"{path} exists, and was not written by probdem or has been modified. Choose "
                "another name, or move that file.",
                code="file_exists",
            )
        if record_checksum:
            with suppress(OSError):  # without a record, the next write raises; no data is lost
                _get_record_path(staged_file).touch()
        staged_file.replace(target)


@contextmanager
def stage_directory(path: Path) -> Iterator[Path]:
    """Yield a temporary directory, which is renamed to `path`. `path` must not exist."""
    with create_staging_directory(path.resolve()) as directory:
        yield directory
        directory.rename(path.resolve())


@contextmanager
def stage_directory_update(
    path: Path, *, index_file: str, managed_files: Collection[str] | None
) -> Iterator[Path]:
    """Yield a temporary directory, whose files are then moved into `path`.

    `managed_files` lists the output of an earlier run, which is replaced or deleted. A conflict
    with any other file is an error; with None, every conflicting file is replaced. `index_file`
    is the file that readers open first. It is absent during the update, so that no reader sees a
    mixture of old and new files.
    """
    target = path.resolve()
    with create_staging_directory(target) as directory:
        yield directory
        if not target.exists():
            directory.rename(target)
            return
        staged_files = {name: directory / name for name in list_files(directory)}
        for name, file in staged_files.items():
            is_managed = managed_files is None or name in managed_files
            if _has_type_conflict(target, name) or (
                os.path.lexists(target / name)
                and not (is_managed or _has_same_content(target / name, file))
            ):
                raise InputError(
                    f"{path / name} would be replaced, but was not written by probdem or has been "
                    "modified. Choose another directory, or move that file.",
                    code="file_exists",
                )
        # `managed_files` is read from disk, so only paths that exist inside `target` are deleted.
        stale_files = set(list_files(target)).intersection(managed_files or ()) - set(staged_files)
        for name in [index_file, *stale_files]:
            (target / name).unlink(missing_ok=True)
        for name in sorted(staged_files, key=lambda name: name == index_file):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            staged_files[name].replace(target / name)


def list_files(directory: Path) -> list[str]:
    """Return the sorted relative POSIX paths of all files under `directory`."""
    files = (file for file in directory.rglob("*") if file.is_file())
    return sorted(file.relative_to(directory).as_posix() for file in files)


@contextmanager
def create_staging_directory(target: Path) -> Iterator[Path]:
    """Yield an empty directory on the file system of `target`, and remove it afterwards.

    Its lock is released when the process ends, so that a later write can remove it after SIGKILL.
    """
    from filelock import FileLock

    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        must_be_inside = os.path.ismount(target) or not os.access(target.parent, os.W_OK)
        parent = target if target.is_dir() and must_be_inside else target.parent
        _remove_stale_staging_directories(parent)
        root = Path(tempfile.mkdtemp(prefix=_STAGING_PREFIX, dir=parent))
        try:
            with FileLock(root / "lock"), _handle_sigterm():
                (root / "locked").touch()
                (root / "new").mkdir()
                yield root / "new"
        finally:
            shutil.rmtree(root, ignore_errors=True)
    except ProbdemError:
        raise
    except OSError as error:
        raise WriteError(
            f"{target} was not written: {error.strerror or error}.", code="write_failed"
        ) from error


@contextmanager
def _handle_sigterm() -> Iterator[None]:
    """Convert SIGTERM to SystemExit so that cleanup runs, unless a handler is already set."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, lambda signal_number, _: sys.exit(128 + signal_number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _remove_stale_staging_directories(parent: Path) -> None:
    from filelock import FileLock

    for marker in parent.glob(f"{_STAGING_PREFIX}*/locked"):
        with suppress(OSError):  # includes the lock's timeout: that writer is still running
            with FileLock(marker.with_name("lock"), timeout=0):
                shutil.rmtree(marker.with_name("new"), ignore_errors=True)
            shutil.rmtree(marker.parent)


def _has_type_conflict(directory: Path, name: str) -> bool:
    """Return whether `directory / name` is a directory, or one of its ancestors is a file."""
    ancestors = (directory / parent for parent in Path(name).parents)
    return (directory / name).is_dir() or any(
        ancestor.exists() and not ancestor.is_dir() for ancestor in ancestors
    )


def _has_same_content(existing_file: Path, new_file: Path) -> bool:
    return has_checksum(existing_file, compute_sha256(new_file))


def _get_record_path(file: Path) -> Path:
    return locations.ensure_cache_directory("written") / compute_sha256(file)


def _has_checksum_record(file: Path) -> bool:
    with suppress(OSError):
        return _get_record_path(file).exists()
    return False

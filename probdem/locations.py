"""Paths of probdem's own files, in a checkout and in an installed wheel."""

import os
from pathlib import Path

PACKAGE_DIRECTORY = Path(__file__).resolve().parent


def get_shipped_directory(name: str) -> Path:
    """Return `stan` or `datapackage`: inside the package in a wheel, beside it in a checkout."""
    installed = PACKAGE_DIRECTORY / name
    return installed if installed.is_dir() else PACKAGE_DIRECTORY.parent / name


def ensure_cache_directory(name: str) -> Path:
    """Create and return a subdirectory of PROBDEM_CACHE, or else of the user's cache."""
    from platformdirs import user_cache_path

    path = Path(os.environ.get("PROBDEM_CACHE") or user_cache_path("probdem")) / name
    path.mkdir(parents=True, exist_ok=True)
    return path

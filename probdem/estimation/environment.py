"""The commit, platform and library versions that an estimate's provenance records."""

import importlib.metadata
import platform
import shutil
import subprocess
from typing import Any

from probdem import locations
from probdem.errors import import_extra
from probdem.estimation import stan
from probdem.version import __version__

_LIBRARIES = ("arviz-stats", "cmdstanpy", "formulaic", "numpy", "pandas", "pyarrow", "scipy")


def describe_environment() -> dict[str, Any]:
    cmdstan_version = ".".join(map(str, stan.import_cmdstanpy().cmdstan_version() or ()))
    for name in _LIBRARIES:  # a missing library raises MissingExtraError, which has the remedy
        import_extra(name.replace("-", "_"), "estimate")
    versions = {name: importlib.metadata.version(name) for name in _LIBRARIES}
    return {
        "probdem": __version__,
        "commit": _describe_commit(),
        "platform": f"{platform.system()} {platform.machine()}",
        "versions": {"python": platform.python_version(), "cmdstan": cmdstan_version, **versions},
    }


def _describe_commit() -> str | None:
    """Return HEAD's hash, with a suffix if the code is modified; None outside a checkout."""
    root = locations.PACKAGE_DIRECTORY.parent
    if not (root / ".git").exists() or not shutil.which("git"):
        return None

    def run_git(*arguments: str) -> str:
        return subprocess.run(
            ["git", "-C", root, *arguments], capture_output=True, text=True
        ).stdout.strip()

    changes = run_git("status", "--porcelain", "--", "probdem", "stan")
    return run_git("rev-parse", "HEAD") + (" with uncommitted changes" if changes else "")

"""Resolves, verifies and loads a published release."""

from probdem.catalog.release import Release
from probdem.catalog.resolver import load, open_release

__all__ = ["Release", "load", "open_release"]

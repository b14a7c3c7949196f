"""The public data sets that the measures are estimated from: their registry and their loader."""

from probdem.estimation.sources.loader import Sources, require_unique
from probdem.estimation.sources.registry import Source, load_registry

__all__ = ["Source", "Sources", "load_registry", "require_unique"]

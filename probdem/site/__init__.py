"""The explorer: a static site that works offline."""

from probdem.site.builder import build_site

__all__ = ["build_site"]

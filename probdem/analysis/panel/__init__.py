"""A user's table, with measures joined to it by country and year."""

from probdem.analysis.panel.attachment import attach
from probdem.analysis.panel.panel import Panel

__all__ = ["Panel", "attach"]

"""`Draws`, the container of a measure's posterior draws."""

from probdem.draws.keys import KEYS
from probdem.draws.measure import Draws
from probdem.draws.metadata import ERROR_KINDS, ErrorKind, Origin

__all__ = ["ERROR_KINDS", "KEYS", "Draws", "ErrorKind", "Origin"]

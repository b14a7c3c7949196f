"""Readers for users' data files. An ambiguous or malformed file raises an error with its cause."""

from probdem.tables.names import match_columns
from probdem.tables.reader import read_table

__all__ = ["match_columns", "read_table"]

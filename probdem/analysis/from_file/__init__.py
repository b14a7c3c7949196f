"""Build a panel from a data file and command-line options."""

from probdem.analysis.from_file.panel_reader import read_panel

__all__ = ["read_panel"]

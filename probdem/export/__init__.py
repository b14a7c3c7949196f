"""Exports a measure as a single file for Stata, R and spreadsheets."""

from probdem.export.exporter import export_measure

__all__ = ["export_measure"]

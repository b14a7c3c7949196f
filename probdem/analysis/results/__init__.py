"""Presents an EstimationResult to the user: the `Fit`, its effects, tests, tables and summary."""

from probdem.analysis.results.fit import Fit, build_fit
from probdem.analysis.results.regression_table import table

__all__ = ["Fit", "build_fit", "table"]

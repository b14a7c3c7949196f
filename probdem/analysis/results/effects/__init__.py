"""Predictions, slopes and contrasts of a fit, with delta-method intervals."""

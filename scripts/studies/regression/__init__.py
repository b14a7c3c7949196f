"""The simulation study behind docs/regression-evidence.md and docs/evidence/.

A design's name is its key in those tables, and also seeds its random number generator.
"""

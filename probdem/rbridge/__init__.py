"""The Python side of the R package, whose source is in `rpackage`, and R models for Python.

R and Python exchange only bytes (see `wire`), so rpy2 and reticulate never convert a value.
"""

"""Fit a design once, with its latent terms fixed at given values."""

from probdem.analysis.solvers.families import GAUSSIAN, Family, get_family
from probdem.analysis.solvers.least_squares import Solution
from probdem.analysis.solvers.problem import Problem, build_problem

__all__ = ["GAUSSIAN", "Family", "Problem", "Solution", "build_problem", "get_family"]

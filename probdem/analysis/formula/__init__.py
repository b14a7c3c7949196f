"""Build a model's rows, columns and latent terms from a formula and a panel."""

from probdem.analysis.formula.columns import Column, Dummies, Effect
from probdem.analysis.formula.design import Design, build_design
from probdem.analysis.formula.latent import Term
from probdem.analysis.formula.names import CoefficientName, ColumnComponent, Dialect
from probdem.analysis.formula.parser import Formula, parse_formula
from probdem.draws.joint import Posterior

__all__ = [
    "CoefficientName",
    "Column",
    "ColumnComponent",
    "Design",
    "Dialect",
    "Dummies",
    "Effect",
    "Formula",
    "Posterior",
    "Term",
    "build_design",
    "parse_formula",
]

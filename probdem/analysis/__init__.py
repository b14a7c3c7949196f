"""Attach measures to a panel, and fit models that are corrected for their measurement error.

`api.py` calls the stages in order; docs/architecture.md describes each package.
"""

from probdem.analysis.api import fit, fit_event_study, regress
from probdem.analysis.covariance import BY_COUNTRY
from probdem.analysis.estimators.custom import ModelOutput
from probdem.analysis.panel import Panel, attach
from probdem.analysis.results import Fit, table

__all__ = [
    "BY_COUNTRY",
    "Fit",
    "ModelOutput",
    "Panel",
    "attach",
    "fit",
    "fit_event_study",
    "regress",
    "table",
]

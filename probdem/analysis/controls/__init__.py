"""How far each control overlaps a score's inputs. This stage estimates no coefficient."""

from probdem.analysis.controls.assessment import (
    ControlAssessment,
    PosteriorControls,
    assess_controls,
    resolve_derived_columns,
)
from probdem.analysis.controls.roles import ControlRoles

__all__ = [
    "ControlAssessment",
    "ControlRoles",
    "PosteriorControls",
    "assess_controls",
    "resolve_derived_columns",
]

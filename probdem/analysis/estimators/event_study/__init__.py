"""Event studies whose transition dates are uncertain. docs/event-studies.md gives the method."""

from probdem.analysis.estimators.event_study.estimator import (
    EventStudyReport,
    build_event_study_estimator,
)
from probdem.analysis.estimators.event_study.specification import EventStudySpec

__all__ = ["EventStudyReport", "EventStudySpec", "build_event_study_estimator"]

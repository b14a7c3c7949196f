"""The summary's fields and notes for an event study."""

from contextlib import suppress

from probdem.analysis.estimators.event_study import EventStudyReport
from probdem.analysis.estimators.protocol import EstimationResult
from probdem.analysis.results.event_study import tabulate_average_effect, tabulate_pretrend_test
from probdem.errors import ProbdemError

_STANDARD_ERROR_SUFFIXES = {
    "composition": ", pooled by Rubin's rules",
    "calibrated": ", including the uncertainty about whether and when each unit was treated",
}


def build_event_study_fields(
    report: EventStudyReport, method: str, design_fields: dict[str, str]
) -> dict[str, str]:
    spec = report.spec
    omitted_count = max(report.unit_count - report.transition_count - report.never_treated_count, 0)
    fields = {
        "Event study": f"{spec.outcome}, by years since {spec.treatment} became 1, relative to "
        f"horizon {spec.reference}; lead2 is 2 years before, and lag2 is 2 years after",
        "Controls": ", ".join(spec.controls),
        "Expected units": f"{report.transition_count:.1f} with a transition, compared with "
        f"{report.never_treated_count:.1f} never treated; {omitted_count:.1f} treated ones are not "
        "observed at the reference horizon",
        **design_fields,
        "Weights": report.weights or "",
        "Standard errors": f"jackknife, {report.model.dependence.label}"
        + _STANDARD_ERROR_SUFFIXES.get(method, ""),
    }
    return {label: text for label, text in fields.items() if text}


def format_event_study_notes(result: EstimationResult) -> list[str]:
    """Describe the average effect and the test of earlier periods, where the horizons allow."""
    notes = []
    with suppress(ProbdemError):
        row = tabulate_average_effect(result, 0.95).iloc[0]
        notes.append(
            f"Average effect from horizon 0 on: {row['estimate']:.4g} (95% interval "
            f"{row['conf_low']:.4g} to {row['conf_high']:.4g})."
        )
    with suppress(ProbdemError):
        row = tabulate_pretrend_test(result).iloc[0]
        notes.append(
            f"Joint test of no effect before the transition: F({row['df1']}, {row['df2']:.0f}) = "
            f"{row['statistic']:.2f}, p = {row['p_value']:.3f}."
        )
    return notes

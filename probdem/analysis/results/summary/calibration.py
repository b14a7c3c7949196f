"""Summary text on how the controls entered the calibration."""

from collections.abc import Iterator, Sequence

from probdem.analysis.calibration import Calibration, CoefficientShift, compute_coefficient_shifts
from probdem.analysis.calibration.posterior import PosteriorCalibrator
from probdem.analysis.controls import ControlRoles
from probdem.analysis.estimators.builtin import CalibratedFit
from probdem.analysis.results.summary.formatting import format_number
from probdem.messages import format_list, select_message

_MAX_LISTED_CONTROLS = 5
_SIGNIFICANCE_LEVEL = 0.05
_MIN_REPORTED_DAMPING = 0.02
_MAX_REPORTED_PLAUSIBILITY = 0.5


def format_control_fields(calibration: Calibration | None, roles: ControlRoles) -> dict[str, str]:
    posteriors = calibration.assessment.posteriors.values() if calibration else ()
    inputs = {label for controls in posteriors for label in controls.find_input_controls()}
    lists = {"Controls that are inputs": inputs, "Rival measures": roles.rivals}
    fields = {label: ", ".join(sorted(names)) for label, names in lists.items() if names}
    if calibration and calibration.look_ahead:
        terms = calibration.problem.design.terms
        labels = format_list(terms[index].label for index in calibration.look_ahead.indices)
        fields["Lagged scores"] = f"{labels}: instrumented by the filtered mean, not to look ahead"
    return fields


def format_calibration_notes(
    calibration: Calibration, shifts: Sequence[CoefficientShift] | None = None
) -> list[str]:
    """Describe which controls shifted an estimate and by how much, and what limited the shift."""
    shifts = compute_coefficient_shifts(calibration) if shifts is None else shifts
    notes = list(map(_format_shift, shifts))
    for calibrator in calibration.calibrators:
        if isinstance(calibrator, PosteriorCalibrator):
            notes += _describe_limits(calibrator)
    return notes


def format_source_notes(fit: CalibratedFit) -> list[str]:
    notes = []
    for comparison in fit.source_comparisons:
        if comparison.p_value < _SIGNIFICANCE_LEVEL:
            term = fit.model.design.columns[comparison.column_index].name
            pairs = zip(comparison.sources, comparison.estimates, strict=True)
            slopes = format_list(f"{source} {format_number(slope)}" for source, slope in pairs)
            table = select_message(
                "compare_sources()", r="pd_compare_sources()", cli="--compare-sources"
            )
            notes.append(
                f"The sources of {term} give different slopes ({slopes}), so its interval is "
                "wider. The likely cause is that one source shares coders or evidence with the "
                f"outcome. {table} gives each source's slope."
            )
    return notes


def _describe_limits(calibrator: PosteriorCalibrator) -> Iterator[str]:
    partialled, overlap = calibrator.controls.partialled, calibrator.controls.overlap
    terms = format_list(term.label for term in partialled.terms[: len(partialled.indices)])
    pairs = zip(partialled.sources, overlap.plausibility, strict=True)
    if labels := dict.fromkeys(c.label for c, p in pairs if p < _MAX_REPORTED_PLAUSIBILITY):
        yield (
            f"These controls follow the posterior means of {terms} more closely than independent "
            f"evidence can, and have little or no weight in its calibration: {format_list(labels)}."
        )
    if calibrator.attenuation - calibrator.damped_attenuation > _MIN_REPORTED_DAMPING:
        yield (
            f"The correction of {terms} is damped, because controls this close to a score often "
            "share errors with its inputs. The interval allows for the full correction."
        )


def _format_shift(shift: CoefficientShift) -> str:
    parts = list(shift.by_control.items())
    if len(parts) > _MAX_LISTED_CONTROLS + 1:
        rest = parts[_MAX_LISTED_CONTROLS:]
        parts[_MAX_LISTED_CONTROLS:] = [(f"{len(rest)} others", sum(size for _, size in rest))]
    sizes = (f"{name} by {'+' if size >= 0 else ''}{format_number(size)}" for name, size in parts)
    return (
        f"Before calibration, the estimate for {shift.term} is "
        f"{format_number(shift.uncorrected)}. The controls moved it: "
        f"{', '.join(sizes)}."
    )

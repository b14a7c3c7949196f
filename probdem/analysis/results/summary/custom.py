"""The summary's fields for a user's model function."""

from probdem.analysis.estimators.custom.report import CustomReport

STANDARD_ERROR_SUFFIXES = {
    "composition": ", pooled by Rubin's rules",
    "calibrated": ", including calibration uncertainty and shared measurement error",
}


def build_custom_fields(
    report: CustomReport,
    method: str,
    design_fields: dict[str, str],
    control_fields: dict[str, str],
) -> dict[str, str]:
    """Return all fields in display order. The last two arguments describe the calibration."""
    fields = {"Model": report.function_name}
    if report.calibration_formula:
        fields["Calibration"] = report.calibration_formula
    fields |= design_fields
    fields["Standard errors"] = _describe_std_errors(report, method)
    if correction := report.attenuation_correction:
        fields["Remaining error"] = f"allowed for, which moves slopes by {correction:+.1%}"
    return fields | control_fields


def _describe_std_errors(report: CustomReport, method: str) -> str:
    if report.model:
        return report.model.dependence.label + STANDARD_ERROR_SUFFIXES[method]
    clusters = " and ".join(report.clustered_by)
    description = f"clustered by {clusters}" if clusters else "the function's own"
    return description + STANDARD_ERROR_SUFFIXES.get(method, "")

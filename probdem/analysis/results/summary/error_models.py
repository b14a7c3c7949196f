"""The summary's text on the error models that were assumed for published summaries."""

from probdem.analysis.estimators.sensitivity_report import (
    SensitivityReport,
    list_unstated_options,
)
from probdem.draws.published.error_model import ERROR_MODEL_KINDS
from probdem.draws.published.summary import PublishedSummary
from probdem.messages import select_message


def extend_summary_fields(fields: dict[str, str], report: SensitivityReport) -> dict[str, str]:
    if not report.has_union_intervals:
        return fields
    description = f"{fields['Standard errors']}; widened to cover what was not stated"
    return fields | {"Standard errors": description}


def format_assumptions(report: SensitivityReport) -> list[str]:
    """Return one note per published summary."""
    return [_format_assumption(summary) for summary in report.summaries]


def _format_assumption(summary: PublishedSummary) -> str:
    name, reported, models = summary.name, summary.reported_model, summary.plausible_models
    options = list_unstated_options(summary)
    if not options:
        return f"As stated, {name} is {reported}."
    unstated = " and ".join(options)
    opening = f"The {unstated} of {name} {'were' if len(options) > 1 else 'was'} not stated."
    if len(models) == 1:
        return f"{opening} Only one error model is plausible: {reported}."
    ranges = []
    for kind in ERROR_MODEL_KINDS:
        values = [f"{model.persistence:.3g}" for model in models if model.kind == kind]
        if values:
            endpoints = " to ".join(dict.fromkeys([values[0], values[-1]]))
            ranges.append(f"{kind}, with a persistence of {endpoints}")
    command = select_message("sensitivity()", r="pd_sensitivity()", cli="--sensitivity")
    return (
        f"{opening} The estimates take it as {reported}. Each interval is the union, and each "
        f"p-value the largest, over the plausible range: {'; '.join(ranges)}. {command} "
        f"lists them. Stating the {unstated} narrows the intervals."
    )

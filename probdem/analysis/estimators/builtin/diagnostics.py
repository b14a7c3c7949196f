"""Warnings about a built-in model's specification and sample."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from probdem.analysis.controls.input_threshold import compute_min_input_share
from probdem.analysis.estimators.builtin.first_stage import MIN_FIRST_STAGE_F, FirstStage
from probdem.analysis.formula import Design
from probdem.analysis.formula.sample import DropCause, describe_dropped_rows
from probdem.analysis.model import Model, count_rows_per_unit_year
from probdem.analysis.panel.scores import Score
from probdem.errors import AnalysisWarning
from probdem.messages import format_list

_MIN_INPUT_CORRELATION = 0.9  # above this, the outcome is reported as one of a measure's inputs
_CORRELATION_SAMPLE_SIZE = 1000
_MIN_CORRELATION_ROWS = 50


def collect_model_warnings(
    model: Model, first_stages: Sequence[FirstStage]
) -> list[AnalysisWarning]:
    """Return the warnings for a fit. Rows with missing values are only counted in the summary."""
    duplicate_row_count = int((count_rows_per_unit_year(model.design) - 1).sum())
    return [
        *_check_omissions(model),
        *model.dependence.collect_warnings(duplicate_row_count),
        *_check_outcome_is_input(model.design),
        *_check_instrument_strength(first_stages),
    ]


def _check_omissions(model: Model) -> Iterator[AnalysisWarning]:
    if collinear := model.problem.collinear:
        yield AnalysisWarning(
            f"Dropped as collinear or constant: {format_list(collinear)}.", code="dropped_terms"
        )
    dropped = model.design.dropped.items()
    if non_finite := {key: count for key, count in dropped if key.cause is DropCause.NOT_FINITE}:
        yield AnalysisWarning(
            f"Rows dropped: {describe_dropped_rows(non_finite)}.", code="non_finite_rows"
        )


def _check_outcome_is_input(design: Design) -> Iterator[AnalysisWarning]:
    outcome = design.formula.outcome
    if outcome is None or design.outcome_term is not None:
        return
    matches = {
        score.measure: names
        for term in design.terms
        for score in term.scores.values()
        if (names := _find_matching_inputs(design, score, outcome.variables))
    }
    for measure, names in matches.items():
        yield AnalysisWarning(
            f"The outcome ({outcome.label}) is one of the inputs of {measure.name} "
            f"({format_list(names)}), so the two are related by construction. No method corrects "
            "for that.",
            code="outcome_is_input",
        )


def _find_matching_inputs(design: Design, score: Score, columns: Sequence[str]) -> list[str]:
    """Match the outcome to the inputs by value, or by name if the measure has no input table."""
    coded_inputs = score.measure.coded_inputs
    if not coded_inputs.size:
        names = {name.casefold() for name in columns}
        return [name for name in score.measure.inputs if name.casefold() in names]
    step = 1 + len(design.rows) // _CORRELATION_SAMPLE_SIZE
    table = np.column_stack(
        [design.outcome[::step], coded_inputs.to_numpy()[score.rows[0][::step]]]
    )
    correlations = pd.DataFrame(table).corr(min_periods=_MIN_CORRELATION_ROWS).to_numpy()[0, 1:]
    min_share = compute_min_input_share(
        design, np.ones(len(design.rows)), len(correlations), _MIN_INPUT_CORRELATION**2
    )
    return list(coded_inputs.columns[correlations**2 > min_share])


def _check_instrument_strength(first_stages: Sequence[FirstStage]) -> Iterator[AnalysisWarning]:
    for stage in first_stages:
        f_statistic = min(stage.f_statistic, stage.conditional_f_statistic)
        if f_statistic < MIN_FIRST_STAGE_F:
            yield AnalysisWarning(
                f"The instruments are weak for {stage.term}: the first-stage F is "
                f"{f_statistic:.1f}, under {MIN_FIRST_STAGE_F}. The estimate is biased toward "
                "that without instruments, and its interval is unreliable.",
                code="weak_instruments",
            )

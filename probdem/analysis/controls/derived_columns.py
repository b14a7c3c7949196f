"""Finds columns that were computed from a score's posterior means.

Such a column contains the score's error in a form that cannot be corrected. It is found by an exact
relation between its values and the means, which a measured variable does not have.
"""

from collections.abc import Iterator

import numpy as np

from probdem.analysis.controls.exact_relations import Certainty, ScoreSample, find_exact_relations
from probdem.analysis.formula import Design
from probdem.analysis.formula.columns import MAX_EXPLICIT_LEVELS
from probdem.analysis.formula.variables import Variable
from probdem.columns import renumber_codes
from probdem.errors import EstimationError
from probdem.messages import format_function, format_option

_MAX_SAMPLE_ROWS = 800  # an exact relation holds in any subset of the rows
_MIN_INPUT_CORRELATION = 0.99


def find_derived_columns(design: Design, exempt: frozenset[str]) -> set[str]:
    """Raise for a column that is certainly derived, and return those that probably are."""
    candidates = [
        v for v in _iter_candidates(design) if exempt.isdisjoint([v.label, *v.expression.variables])
    ]
    if not candidates:
        return set()
    rows = design.rows
    if len(rows) > _MAX_SAMPLE_ROWS:
        rows = np.sort(np.random.default_rng(0).choice(rows, _MAX_SAMPLE_ROWS, replace=False))
    probable: set[str] = set()
    groupings = [*design.panel.countries, renumber_codes(design.panel.keys[0].years)]
    for name in design.panel.scores:
        sample = ScoreSample(design, name, rows, groupings)
        for variable, certainty in find_exact_relations(sample, candidates):
            if certainty is Certainty.CERTAIN and not _is_input(sample, variable):
                raise _build_error(variable, name)
            probable.update(variable.expression.variables)
    return probable


def _iter_candidates(design: Design) -> Iterator[Variable]:
    for variable in design.variables.values():
        if variable.scores or variable.expression in design.formula.offsets:
            continue
        if (
            variable.levels is None
            or np.count_nonzero(np.bincount(variable.values[design.rows])) <= MAX_EXPLICIT_LEVELS
        ):
            yield variable


def _is_input(sample: ScoreSample, variable: Variable) -> bool:
    """An input can determine the score, as the absence of elections does, and so appear derived."""
    inputs = sample.score.measure.coded_inputs.iloc[sample.score.rows[0][sample.rows]]
    inputs = inputs.loc[:, inputs.std() > 0]
    correlations = inputs.assign(_candidate=sample.read_values(variable)).corr().iloc[:-1, -1]
    return bool((correlations.abs() > _MIN_INPUT_CORRELATION).any())


def _build_error(variable: Variable, score: str) -> EstimationError:
    operators = ", ".join(map(format_function, ("change", "moving_average", "stock")))
    return EstimationError(
        f"{variable.label} was computed from the posterior means of {score}, so it contains that "
        "score's error, which cannot be corrected in a precomputed column. Write the "
        f"transformation in the formula, where it is applied to each draw: {score}:w, l({score}), "
        f"ave({score}, group) or I({score} > 0.5), for example. Or attach a derived measure, from "
        f"{operators}. {format_option('method', 'mean')} gives the uncorrected fit.",
        code="derived_column",
    )

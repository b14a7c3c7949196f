"""Replications of one design of `regress` on one measure."""

import warnings
from functools import cache

import numpy as np
import pandas as pd

import probdem
from probdem.errors import ProbdemError
from scripts.studies.regression import (
    basic_designs,
    operator_designs,
    overlap_designs,
    panel_designs,
    real_control_designs,
)
from scripts.studies.regression.common import (
    REFUSED_RECORD,
    Case,
    Design,
    create_rng,
    evaluate_estimate,
    summarize_records,
)
from scripts.studies.regression.measures import GaussianRowSimulator, get_simulator


@cache
def get_design_groups(measure: str) -> dict[str, dict[str, Design]]:
    coded_inputs = get_simulator(measure).draw_sample(np.random.default_rng(0)).coded_inputs
    return {
        "ordinary": basic_designs.DESIGNS,
        "seen": overlap_designs.build_designs(coded_inputs),
        "panels": panel_designs.DESIGNS,
        "operators": operator_designs.DESIGNS,
        "few clusters": panel_designs.FEW_CLUSTER_DESIGNS,
        "real controls": real_control_designs.DESIGNS,
        "broken assumptions": basic_designs.MISSPECIFIED_DESIGNS,
    }


def run_replications(measure: str, design_name: str, counts: dict[str, int]) -> pd.DataFrame:
    """Return a row of `summarize_records` per method, from its first `counts[method]` cases."""
    groups = get_design_groups(measure).values()
    (design,) = (designs[design_name] for designs in groups if design_name in designs)
    simulator = get_simulator(measure)
    if design_name == "wrong prior":
        simulator = GaussianRowSimulator(true_sd=0.7)
    rng, records = create_rng(measure, design_name), []
    with warnings.catch_warnings(action="ignore", category=probdem.AnalysisWarning):
        for index in range(max(counts.values())):
            case = design.simulate_case(simulator.draw_sample(rng, design.with_inputs), rng)
            records += [
                {"method": method, **_evaluate_method(case, method)}
                for method, count in counts.items()
                if index < count
            ]
    return summarize_records(records, "method")


def _evaluate_method(case: Case, method: str) -> dict[str, float]:
    try:
        fit = probdem.regress(case.formula, case.panel, method=method, **case.options)
    except ProbdemError:
        return REFUSED_RECORD
    if case.term not in fit.params:  # dropped as collinear
        return REFUSED_RECORD
    return evaluate_estimate(fit.tidy().set_index("term").loc[case.term], case.true_value)

"""Bias, coverage and false earlier trends of an event study, beside the posterior mean's.

Usage: scripts/run python -m scripts.studies.event_study.simulate [REPLICATIONS [OUTPUT.csv]]

The gates: bias under 7% at each horizon, coverage of 92-98%, and a test of the earlier periods that
rejects at most 8% of the time. Before the transition, bias is a share of the average effect.
"""

import sys

import pandas as pd

import probdem
from scripts.studies.event_study.designs import (
    DESIGNS,
    HORIZONS,
    compute_true_effects,
    simulate_panel,
)


def fit_replication(design, seed):
    panel = simulate_panel(design, seed)
    fit = probdem.fit_event_study("y", panel, horizons=HORIZONS, controls="z")
    for method in ("calibrated", "mean"):
        refit = fit.refit(method)
        table = pd.concat([refit.tidy(), refit.average_effect().assign(horizon="average")])
        yield table.assign(
            method=method, is_rejected=refit.test_pretrend()["p_value"].item() < 0.05
        )


def summarize_design(design, replications):
    """Return a row per method and horizon, from a list of results of `fit_replication`."""
    table = pd.concat([rows for replication in replications for rows in replication])
    true_effects = compute_true_effects(design)
    truth = table["horizon"].map(true_effects)
    table = table.assign(
        truth=truth,
        error=(table["estimate"] - truth) / truth.where(truth != 0, true_effects["average"]),
        is_covered=(table["conf_low"] <= truth) & (truth <= table["conf_high"]),
    )
    summary = table.groupby(["method", "horizon"], sort=False).agg(
        truth=("truth", "first"),
        bias=("error", "mean"),
        bias_mc_error=("error", "sem"),
        sd=("estimate", "std"),
        std_error=("std_error", "mean"),
        coverage=("is_covered", "mean"),
        pretrend_rejection=("is_rejected", "mean"),
    )
    return summary.reset_index().assign(design=design.name, replications=len(replications))


if __name__ == "__main__":
    seeds = range(1000, 1000 + int(sys.argv[1] if len(sys.argv) > 1 else 500))
    results = pd.concat(
        summarize_design(design, [list(fit_replication(design, seed)) for seed in seeds])
        for design in DESIGNS
    )
    if len(sys.argv) > 2:
        results.to_csv(sys.argv[2], index=False, float_format="%.4f")
    overview = results.groupby(["design", "method"], sort=False).agg(
        largest_bias=("bias", lambda values: max(values, key=abs)),
        min_coverage=("coverage", "min"),
        max_coverage=("coverage", "max"),
        pretrend_rejection=("pretrend_rejection", "first"),
    )
    print(overview.to_string(float_format="%.3f"))

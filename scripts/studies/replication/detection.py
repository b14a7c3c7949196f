"""The paper's specification, refitted with a probability that a manipulation is detected."""

import numpy as np
import pandas as pd

from probdem.estimation import democracy
from probdem.estimation.democracy.posterior import CHAIN_COUNT
from scripts.studies.replication.sections import REPORTED, compare_estimates, format_range


def sample_with_detection(inputs):
    specification = democracy.specification("paper").replace(detection=True, draws=1000)
    return democracy.sample_posterior(democracy.build_model(specification, inputs))


def compare_chains(fit):
    """Return the paper's coefficients beside each chain's, since chains stay in different modes."""
    reported = pd.DataFrame(
        [
            (equation, term, *values)
            for equation, terms in REPORTED["coefficients"].items()
            for term, values in terms.items()
        ],
        columns=["equation", "term", "paper", "paper_std_error"],
    )
    tables = []
    for chain, indices in enumerate(np.array_split(np.arange(len(fit.draws)), CHAIN_COUNT), 1):
        coefficients = fit.select_draws(indices).coefficients()
        table = reported.merge(coefficients[["equation", "term", "mean", "sd"]])
        same_sign, apart = compare_estimates(*table.iloc[:, 2:].to_numpy().T)
        tables.append(table.assign(chain=chain, same_sign=same_sign, apart=apart))
    return pd.concat(tables).round(3)


def describe_detection(comparison, fit):
    """Return the template's fields for the section on detection, as ranges over the chains."""
    counts = comparison.groupby("chain")[["same_sign", "apart"]].sum()
    leader_means = comparison.query("equation == 'leader'").set_index("term")["mean"]
    return {
        "detection_rhat": f"{fit.diagnostics['rhat'].max():.2f}",
        **{
            f"detection_{name}": " to ".join(map(str, sorted({min(values), max(values)})))
            for name, values in counts.items()
        },
        **{
            f"detection_{term}": format_range(leader_means[term])
            for term in ("military", "ideal_distance", "cat_share")
        },
    }

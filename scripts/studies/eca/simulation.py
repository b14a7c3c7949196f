"""The simulation of Kaire's appendix: 10 items, 50 regimes, 40 years, increasing item variance.

Usage: scripts/run python -m scripts.studies.eca.simulation
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd

from probdem.estimation.eca.paper.responses import BinaryResponses
from probdem.estimation.eca.paper.sampler import QUICK_OPTIONS, sample_posterior
from probdem.estimation.eca.paper.simulation import simulate_panel
from probdem.plots.items import plot_parameter_recovery
from scripts.studies.eca.inputs import CACHE_DIRECTORY, FIGURES_DIRECTORY, SPECIFICATION
from scripts.studies.eca.summaries import print_table

REPLICATION_COUNT = 15
REGIME_COUNT, YEAR_COUNT = 50, 40
# The appendix gives no values. The fitted model assumes one sd for all items instead.
DISCRIMINATION_SD = np.linspace(0, 0.5, 10)
DIFFICULTY_SD = np.linspace(0, 2, 10)
MODELS = {
    "2pl": SPECIFICATION.model.paper_scales | {"discrimination_sd": 0.0, "difficulty_sd": 0.0},
    "random_items": SPECIFICATION.model.paper_scales,
}
SAMPLER_OPTIONS = replace(QUICK_OPTIONS, chains=1, iter_sampling=300)
QUANTILES = {"q05": 0.05, "q15": 0.15, "q25": 0.25, "q75": 0.75, "q85": 0.85, "q95": 0.95}


def run_replication(seed: int) -> pd.DataFrame:
    """Return the posterior mean and quantiles of each true score and item parameter, per model."""
    panel = simulate_panel(REGIME_COUNT, YEAR_COUNT, DISCRIMINATION_SD, DIFFICULTY_SD, seed=seed)
    true_values = {"score": panel.scores, **panel.item_parameters}
    responses = BinaryResponses.from_table(panel.rows["regime"], panel.responses)
    tables = []
    for kind, scales in MODELS.items():
        posterior = sample_posterior(
            responses, scales, SAMPLER_OPTIONS, seed=seed, cache_directory=CACHE_DIRECTORY
        )
        for parameter, draws in {"score": posterior.scores, **posterior.item_parameters}.items():
            table = pd.DataFrame(
                {label: np.quantile(draws, level, axis=0) for label, level in QUANTILES.items()}
            )
            table = table.assign(mean=draws.mean(axis=0), truth=true_values[parameter])
            tables.append(table.assign(model=kind, parameter=parameter, item=table.index + 1))
    return pd.concat(tables, ignore_index=True).assign(replication=seed)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    results = pd.concat(map(run_replication, range(REPLICATION_COUNT)), ignore_index=True)
    is_item_parameter = results["parameter"] != "score"
    in_first_half = results["item"] <= len(DIFFICULTY_SD) // 2
    item_range = np.where(in_first_half, ", items 1-5", ", items 6-10")
    results = results.assign(
        quantity=results["parameter"].mask(is_item_parameter, results["parameter"] + item_range),
        squared_error=(results["mean"] - results["truth"]) ** 2,
        covered=results["truth"].between(results["q05"], results["q95"]),
    )
    groups = results.groupby(["quantity", "model"])
    table = pd.DataFrame(
        {"RMSE": groups["squared_error"].mean() ** 0.5, "90% coverage": groups["covered"].mean()}
    ).unstack()
    table.columns = [f"{statistic}, {model}" for statistic, model in table.columns]
    print_table(f"{REPLICATION_COUNT} replications", table.reset_index(), decimals=3)
    first_replication = results[is_item_parameter & (results["replication"] == 0)]
    plot_parameter_recovery(first_replication).savefig(
        FIGURES_DIRECTORY / "eca-simulation.png", dpi=110
    )


if __name__ == "__main__":
    main()

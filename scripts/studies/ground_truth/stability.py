"""How far dropping one country or year moves an estimate, compared with the uncorrected fit.

Usage: scripts/run python -m scripts.studies.ground_truth.stability

A shift is in standard errors of the same method's fit on all rows. The excess is the calibrated
shift minus that of `mean`, for the same omission. Each model's largest excess, over all its terms,
is written to docs/evidence/stability.csv.
"""

import warnings

import numpy as np
import pandas as pd

import probdem
from scripts.studies.ground_truth.variables import load_variables
from scripts.studies.regression.evidence import DOCS_DIRECTORY

MODELS = (
    ("democracy", "coup ~ democracy + vdem | cow + year"),
    ("democracy", "coup ~ democracy + polity + log_gdp"),
    ("democracy", "rights ~ democracy + fh | cow + year"),
    ("democracy", "growth ~ l(democracy) + capacity + l(growth) | year"),
    ("democracy", "democracy ~ log_gdp + vdem | year"),
    ("power_sharing", "rights ~ power_sharing + v2xlg_legcon | cow + year"),
    ("power_sharing", "coup ~ power_sharing + polity + log_gdp"),
    ("cohesion", "coup ~ cohesion + capacity | cow + year"),
    ("eca", "growth ~ eca + polity | cow + year"),
    ("eca", "rights ~ eca + vdem + log_population | year"),
)


def find_largest_excess(panel: probdem.Panel, formula: str) -> dict[str, object]:
    methods = ("calibrated", "mean")
    fits = [probdem.regress(formula, panel, method=method) for method in methods]
    results = []
    for key in ("cow", "year"):
        for value in np.unique(panel.data[key].to_numpy()[fits[0].rows]):
            refit = probdem.regress(formula, panel.take(panel.data[key] != value))
            calibrated, mean = (
                (refit.refit(fit.method).params - fit.params).abs() / fit.bse for fit in fits
            )
            results.append(((calibrated - mean).max(), f"{key} {value}"))
    excess, omitted = max(results)
    return {"formula": formula, "refits": len(results), "excess": excess, "omitted": omitted}


def main() -> None:
    warnings.simplefilter("ignore", probdem.AnalysisWarning)
    table, rows = load_variables(), []
    for name, formula in MODELS:
        panel = probdem.attach(table, name, country="cow", system="cow")
        rows.append(find_largest_excess(panel, formula))
        print(rows[-1], flush=True)
    path = DOCS_DIRECTORY / "evidence" / "stability.csv"
    pd.DataFrame(rows).to_csv(path, index=False, float_format="%.2f")


if __name__ == "__main__":
    main()

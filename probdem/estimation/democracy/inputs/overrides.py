"""Cases where a coding rule gives the wrong value: overrides.csv, model-labelled, with reasons.

Outcomes were reviewed where the sources disagree on a transfer; where NELDA records a cancelled
result, a coup or protests; and for every election after 2015. No democracy index was used.
"""

from pathlib import Path

import pandas as pd

from probdem.estimation.report import Report


def load_table() -> pd.DataFrame:
    return pd.read_csv(Path(__file__).with_suffix(".csv"), dtype=str, keep_default_na=False)


def load_values(variable: str) -> pd.Series:
    """Return the overrides of `variable`, indexed by election id, leader or COW code."""
    table = load_table()
    return table[table["variable"] == variable].set_index("key")["value"]


def load_state_year_values(variable: str) -> pd.Series:
    """Return the numeric overrides of `variable`, whose keys are COW-YEAR, by cow and year."""
    values = load_values(variable).astype(float)
    keys = [tuple(map(int, key.split("-"))) for key in values.index]
    return values.set_axis(pd.MultiIndex.from_tuples(keys, names=["cow", "year"]))


def apply_outcome_overrides(elections: pd.DataFrame, report: Report) -> pd.DataFrame:
    """Replace each overridden `outcome`, and set `outcome_fixed` in those rows."""
    override = elections["id"].map(load_values("outcome"))
    is_overridden = override.notna()
    report.record_rows("elections", "recoded", "outcome overridden", elections["id"][is_overridden])
    outcome = elections["outcome"].mask(is_overridden, override)
    return elections.assign(outcome=outcome, outcome_fixed=is_overridden)


def load_added_elections() -> pd.DataFrame:
    """Return the id, cow, date and outcome of the elections that the sources lack."""
    outcomes = load_values("added")
    key_parts = outcomes.index.to_series().str.split("-", n=1, expand=True)
    columns = {
        "id": "added-" + outcomes.index,
        "cow": key_parts[0].astype(int),
        "date": pd.to_datetime(key_parts[1], format="%Y-%m%d"),
        "outcome": outcomes,
    }
    return pd.DataFrame(columns).reset_index(drop=True)

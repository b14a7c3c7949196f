"""Imputes a covariate's missing values, and reports each one."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from probdem import countries
from probdem.estimation.report import Report


def impute_covariate(rows: pd.DataFrame, values: pd.Series, name: str, report: Report) -> pd.Series:
    """Fill missing `values` from the state's nearest year, or else with that year's median."""
    keys = pd.DataFrame({"lineage": countries.to_lineage_codes(rows["cow"]), "year": rows["year"]})
    observed = keys.assign(value=values).dropna().sort_values("year", kind="stable")
    missing = keys[values.isna()].sort_values("year", kind="stable")
    nearest = pd.merge_asof(missing, observed, on="year", by="lineage", direction="nearest")
    filled = values.fillna(nearest["value"].set_axis(missing.index))
    report.record_country_years(
        name, "filled", "from the state's nearest year", rows[values.isna() & filled.notna()]
    )
    report.record_country_years(
        name, "filled", "with the median of that year's states", rows[filled.isna()]
    )
    return filled.fillna(filled.groupby(rows["year"]).transform("median"))


def list_missing_columns(table: pd.DataFrame) -> pd.Series:
    """Return, for each row, the space-separated names of the columns in which it is missing."""
    names = np.array(table.columns)
    return pd.Series([" ".join(names[row]) for row in table.isna().to_numpy()], index=table.index)


def filter_name_lists(name_lists: pd.Series, allowed_names: Collection[str]) -> pd.Series:
    """Restrict each space-separated list of names to those in `allowed_names`."""
    return name_lists.map(
        lambda names: " ".join(name for name in names.split() if name in allowed_names)
    )

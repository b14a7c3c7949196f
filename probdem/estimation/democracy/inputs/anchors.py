"""Anchors: the elections in which it is known whether a leader who stayed had won."""

import numpy as np
import pandas as pd

from probdem.estimation.democracy.inputs import overrides, vdem
from probdem.estimation.democracy.inputs.keys import (
    STATE_YEAR,
    add_cow_codes,
    index_by_state_year,
    look_up_values,
)
from probdem.estimation.sources import Sources

# On V-Dem's scale, 1 means that irregularities affected the outcome, and 2 that this is unclear.
_MAX_DECISIVE_FRAUD_RATING = 1.5

# Both tables are the paper's footnote 4.
# COW code -> the year from which every win by an incumbent was fair.
FIRST_FAIR_YEARS = {
    2: 1945,  # United States
    20: 1945,  # Canada
    200: 1945,  # United Kingdom
    210: 1945,  # Netherlands
    211: 1945,  # Belgium
    220: 1948,  # France
    255: 1945,  # Germany
    260: 1945,  # West Germany
    375: 1945,  # Finland
    380: 1945,  # Sweden
    385: 1945,  # Norway
    390: 1945,  # Denmark
}
# The COW code and year of each defeat that the incumbent refused.
MANIPULATED_ELECTIONS = {
    (41, 1995),  # Haiti
    (41, 2000),  # Haiti
    (110, 1980),  # Guyana
    (369, 2004),  # Ukraine
    (461, 2003),  # Togo
    (461, 2005),  # Togo
    (530, 2005),  # Ethiopia
    (551, 2001),  # Zambia
    (552, 2008),  # Zimbabwe
    (630, 2009),  # Iran
    (840, 1986),  # Philippines
}


def is_paper_manipulation(elections: pd.DataFrame) -> pd.Series:
    """A competitive election for the office in `MANIPULATED_ELECTIONS`, but not its rerun."""
    is_listed = pd.MultiIndex.from_frame(elections[["cow", "year"]]).isin(MANIPULATED_ELECTIONS)
    is_rerun = elections["id"].isin(overrides.load_values("rerun").index)
    return is_listed & ~is_rerun & ~elections["outcome"].isin(["uncompetitive", "other office"])


def is_verified(elections: pd.DataFrame) -> pd.Series:
    """`FIRST_FAIR_YEARS` covers the state and year, so a manipulation would be known."""
    return elections["year"] >= elections["cow"].map(FIRST_FAIR_YEARS)


def is_paper_fair_win(elections: pd.DataFrame) -> pd.Series:
    """The incumbent stayed in a verified election."""
    return (elections["outcome"] == "stayed") & is_verified(elections)


def code_fraud_reports(sources: Sources, elections: pd.DataFrame) -> pd.DataFrame:
    """Return `dpi_fraud` and `vdem_fraud`: by that source, fraud affected the outcome."""
    dpi = index_by_state_year(
        add_cow_codes(sources.read_table("dpi"), "gwno", "gw"), "fraud", "dpi"
    )
    keys = elections[STATE_YEAR]
    ratings = look_up_values(vdem.load_fairness_ratings(sources), keys)
    next_year_keys = keys.assign(year=keys["year"] + 1)  # DPI describes 1 January
    return pd.DataFrame(
        {
            "dpi_fraud": look_up_values(dpi, next_year_keys) == 1,
            "vdem_fraud": ratings < _MAX_DECISIVE_FRAUD_RATING,
        }
    )


def mark_anchors(elections: pd.DataFrame) -> pd.DataFrame:
    """Recode the paper's anchors, and add `anchor`: "paper", "nelda", or "" for no anchor."""
    manipulated, fair_win = is_paper_manipulation(elections), is_paper_fair_win(elections)
    nelda_manipulated = elections["outcome"] == "manipulated"
    return elections.assign(
        outcome=elections["outcome"].mask(manipulated, "manipulated").mask(fair_win, "fair win"),
        anchor=np.select([manipulated | fair_win, nelda_manipulated], ["paper", "nelda"], ""),
    )

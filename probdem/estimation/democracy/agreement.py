"""A measure's correlations with other indices of democracy. They are reported, never fitted to."""

import numpy as np
import pandas as pd

from probdem.draws import KEYS, Draws
from probdem.errors import InputError
from probdem.estimation.democracy.correlations import estimate_polychoric
from probdem.estimation.democracy.inputs.history import NO_ELECTIONS
from probdem.estimation.democracy.inputs.keys import add_cow_codes, index_by_state_year
from probdem.estimation.sources import Sources

PAPER_YEARS = (1950, 2008)
VDEM_INDICES = {
    "V-Dem electoral": "v2x_polyarchy",
    "V-Dem liberal": "v2x_libdem",
    "V-Dem deliberative": "v2x_delibdem",
    "V-Dem participatory": "v2x_partipdem",
    "V-Dem egalitarian": "v2x_egaldem",
}
FIELDS = {
    "measure": "probdem's measure",
    "index": "The other index; Freedom House is reversed, so that more is freer",
    "correlation": "pearson; polychoric, with the score in tenths; or tetrachoric, with the score "
    "cut at 0.5 and Polity above 6",
    "years": "The years compared",
    "rows": "all state-years, those scored above 0, or those within states: above 0, and less "
    "each state's mean",
    "n": "State-years compared",
    "of_mean": "The correlation of the posterior mean",
    "low": "2.5th percentile of the correlations of single draws",
    "high": "97.5th percentile of the correlations of single draws",
    "baseline": "The correlation of 'holds competitive elections' alone",
}
_TARGET_DRAW_COUNT = 200
_MIN_ROW_COUNT = 30  # a correlation of fewer rows is too imprecise to report
_SCORE_THRESHOLD, _POLITY_THRESHOLD = 0.5, 6  # the paper's: a democracy is above these


def load_indices(sources: Sources) -> pd.DataFrame:
    """Return the other indices, indexed by cow and year."""
    aclp, polity, freedom_house = (
        add_cow_codes(sources.read_table(name), "cown", "cow")
        for name in ("aclp", "polity", "freedom_house")
    )
    # Polity lists a state twice in a year in which it split or merged, so those years are omitted.
    polity = polity.drop_duplicates(KEYS, keep=False)
    vdem = add_cow_codes(sources.read_table("vdem"), "country_id", "vdem")
    # Freedom House runs from 1 (free) to 7.
    political_rights, civil_liberties = (
        8 - index_by_state_year(freedom_house, column, "freedom_house") for column in ("pr", "cl")
    )
    columns = {
        "ACLP": index_by_state_year(aclp, "democracy", "aclp"),
        "Polity": index_by_state_year(polity, "polity2", "polity"),
        "Freedom House political rights": political_rights,
        "Freedom House civil liberties": civil_liberties,
    }
    for name, column in VDEM_INDICES.items():
        columns[name] = index_by_state_year(vdem, column, "vdem")
    return pd.DataFrame(columns)


def load_polity_and_aclp(sources: Sources, lag: int = 0) -> pd.DataFrame:
    """Return `polity` and `aclp` on a 0-1 scale, lagged by `lag` years, by cow and year."""
    table = load_indices(sources).rename(lambda year: year + lag, level="year")
    return pd.DataFrame({"polity": (table["Polity"] + 10) / 20, "aclp": table["ACLP"]})


def _correlate_pearson(score: np.ndarray, index: np.ndarray) -> float:
    return float(np.corrcoef(score, index)[0, 1]) if score.std() > 0 else float("nan")


def _correlate_polychoric(score: np.ndarray, index: np.ndarray) -> float:
    """Correlate `score`, rounded up to tenths, with the distinct values of `index`."""
    index_codes = np.unique(index, return_inverse=True)[1]
    return estimate_polychoric(np.ceil(score * 10).astype(int), index_codes)


def _correlate_tetrachoric(score: np.ndarray, index: np.ndarray) -> float:
    """Correlate the dichotomized `score` and `index`, which is Polity or the 0/1 ACLP."""
    is_democracy = index > (_POLITY_THRESHOLD if index.max() > 1 else 0)
    return estimate_polychoric((score > _SCORE_THRESHOLD).astype(int), is_democracy.astype(int))


_CORRELATION_FUNCTIONS = {
    "pearson": _correlate_pearson,
    "polychoric": _correlate_polychoric,
    "tetrachoric": _correlate_tetrachoric,
}


def _list_comparisons(index_name: str, years: tuple[int, int]) -> list[tuple[str, str]]:
    """Return the pairs of correlation type and row subset that are reported for an index."""
    comparisons = [("pearson", subset) for subset in ("all", "above 0", "within states")]
    if years == PAPER_YEARS and index_name not in VDEM_INDICES:
        comparisons.append(("polychoric", "all"))
    if years == PAPER_YEARS and index_name in ("ACLP", "Polity"):
        comparisons.append(("tetrachoric", "all"))
    return comparisons


def agreement_with_indices(
    draws: Draws, sources: Sources, years: tuple[int, int] = PAPER_YEARS
) -> pd.DataFrame:
    """Return a row of `FIELDS` per index, correlation type and row subset.

    The paper's polychoric and tetrachoric correlations are included only for `PAPER_YEARS`.
    """
    if "basis" not in draws.details:
        raise InputError(
            f"{draws.name} is not a measure of probabilistic democracy: it has no column basis.",
            code="invalid_argument",
        )
    indices = load_indices(sources).reindex(pd.MultiIndex.from_frame(draws.keys))
    is_competitive = (draws.details["basis"] != NO_ELECTIONS).to_numpy()
    in_years = draws.keys["year"].between(*years).to_numpy()
    thinned_draws = draws.values[:, :: max(1, draws.n_draws // _TARGET_DRAW_COUNT)]
    scores = np.column_stack([draws.mean, is_competitive, thinned_draws])
    rows = []
    for index_name, column in indices.items():
        for method, subset in _list_comparisons(str(index_name), years):
            mask = in_years & column.notna().to_numpy() & (is_competitive | (subset == "all"))
            if mask.sum() < _MIN_ROW_COUNT:
                continue
            table = pd.DataFrame(np.column_stack([column.to_numpy()[mask], scores[mask]]))
            if subset == "within states":
                table -= table.groupby(draws.keys["cow"].to_numpy()[mask]).transform("mean")
            index_values, *score_columns = table.to_numpy().T
            mean_correlation, baseline, *draw_correlations = (
                _CORRELATION_FUNCTIONS[method](score, index_values) for score in score_columns
            )
            low, high = np.quantile(draw_correlations, [0.025, 0.975])
            labels = draws.name, index_name, method, f"{years[0]}-{years[1]}", subset
            rows.append((*labels, mask.sum(), mean_correlation, low, high, baseline))
    return pd.DataFrame(rows, columns=list(FIELDS))

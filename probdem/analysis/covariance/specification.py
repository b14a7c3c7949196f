"""Resolve the options `cluster` and `vcov` to a type of dependence."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np

from probdem.analysis.covariance.dependence import (
    Clustered,
    Dependence,
    DriscollKraay,
    Dyadic,
    Independent,
    NeweyWest,
    Robust,
)
from probdem.analysis.covariance.panel_corrected import PanelCorrected
from probdem.analysis.panel import Panel
from probdem.analysis.solvers import Problem
from probdem.columns import factorize_values, get_column
from probdem.errors import InputError
from probdem.messages import format_option


class DefaultCluster(Enum):
    BY_COUNTRY = "by country, or dyad-robust for dyads"


BY_COUNTRY = DefaultCluster.BY_COUNTRY
type Cluster = str | Sequence[str] | DefaultCluster | None
# Lower-case names, with the synonyms that fixest, sandwich and modelsummary use.
_HC_NAMES = ("hc", "hc0", "hc1", "hc2", "hc3", "hc4", "hc4m", "hc5")
_DEPENDENCE_BY_VCOV: dict[str, type[Dependence]] = {
    **dict.fromkeys(("iid", "classical", "constant", "const"), Independent),
    **dict.fromkeys(("robust", "hetero", "white", "stata", *_HC_NAMES), Robust),
    **dict.fromkeys(("dk", "driscoll_kraay"), DriscollKraay),
    **dict.fromkeys(("nw", "newey_west", "neweywest"), NeweyWest),
    **dict.fromkeys(("pcse", "pc", "panel-corrected"), PanelCorrected),
}


@dataclass(frozen=True, eq=False)
class CovarianceSpec:
    dependence_type: type[Dependence]
    groups: dict[str, np.ndarray]  # codes for all rows of the panel; -1 is missing

    def build_dependence(self, problem: Problem) -> Dependence:
        groups = {name: codes[problem.design.rows] for name, codes in self.groups.items()}
        return self.dependence_type(problem, groups)


def resolve_covariance_spec(panel: Panel, cluster: Cluster, vcov: str | None) -> CovarianceSpec:
    if vcov is not None and (not isinstance(vcov, str) or vcov.lower() not in _DEPENDENCE_BY_VCOV):
        raise InputError(
            f"vcov must be 'iid', 'robust', 'DK', 'NW' or 'pcse'; got {vcov!r}. For clustered "
            "standard errors, omit it and name the columns in cluster.",
            code="invalid_argument",
        )
    if vcov and cluster is not None and cluster is not BY_COUNTRY:
        raise InputError(
            f"Specify either cluster or {format_option('vcov', vcov)}, which has no clusters.",
            code="conflicting_arguments",
        )
    countries = {
        str(keys.codes.name): codes for keys, codes in zip(panel.keys, panel.countries, strict=True)
    }
    if vcov:
        dependence_type = _DEPENDENCE_BY_VCOV[vcov.lower()]
        if issubclass(dependence_type, Robust):
            return CovarianceSpec(dependence_type, {})
        years = panel.keys[0].years
        year_codes = np.nan_to_num(years - np.nanmin(years), nan=-1).astype(int)
        units = {} if dependence_type is DriscollKraay else countries
        return CovarianceSpec(dependence_type, {panel.year: year_codes, **units})
    if cluster is None:
        return CovarianceSpec(Robust, {})
    if cluster is BY_COUNTRY:
        return CovarianceSpec(Clustered if len(countries) == 1 else Dyadic, countries)
    names: list[Any] = list(cluster) if isinstance(cluster, list | tuple) else [cluster]
    groups = {name: factorize_values(get_column(panel.data, name))[0] for name in names}
    if len(groups) not in (1, 2):
        raise InputError(
            f"cluster takes one column or two; got {len(groups)}.", code="invalid_argument"
        )
    return CovarianceSpec(Clustered, groups)

"""Assumptions about which rows may be dependent.

Degrees of freedom and small-sample factors follow fixest. n is the number of rows, k the number
of parameters and G the number of groups.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np
from scipy import sparse

from probdem.analysis.formula import Design, Effect
from probdem.analysis.formula.sample import describe_dropped_rows
from probdem.analysis.solvers import Problem
from probdem.analysis.solvers.algebra import build_membership
from probdem.columns import combine_codes, is_nested, renumber_codes
from probdem.errors import AnalysisWarning, InputError
from probdem.messages import format_option

# The estimators are asymptotic in the number of clusters or years, and over-reject with few.
MIN_RELIABLE_CLUSTERS = 15
MIN_RELIABLE_YEARS = 20
MIN_YEARS = 10


@dataclass(frozen=True, eq=False)
class Grouping:
    """Groups of rows, and their weight in an inclusion-exclusion sum.

    Over a dependence's groupings, Σ weight · M'M (rows x rows, M = `membership`) is the weight
    that each pair of rows has in the sandwich's meat.
    """

    membership: sparse.csr_array  # groups x rows
    weight: float = 1

    @classmethod
    def from_codes(cls, codes: np.ndarray, weight: float = 1) -> Self:
        n_rows = len(codes)
        return cls(build_membership(renumber_codes(codes), np.arange(n_rows), n_rows), weight)


def build_dyadic_groupings(first: np.ndarray, second: np.ndarray) -> list[Grouping]:
    """Return the groupings by country and by pair, for the two sides' codes (rows,).

    Rows of one pair share both countries' groups, so the grouping by pair is subtracted once.
    """
    n_rows = len(first)
    rows = np.arange(n_rows)
    first, second = renumber_codes(np.concatenate([first, second])).reshape(2, -1)
    is_pair = first != second
    by_country = build_membership(
        np.concatenate([first, second[is_pair]]), np.concatenate([rows, rows[is_pair]]), n_rows
    )
    pair_codes = renumber_codes(_encode_pairs(first, second)[is_pair])
    by_pair = build_membership(pair_codes, rows[is_pair], n_rows)
    return [Grouping(by_country), Grouping(by_pair, weight=-1)]


def group_by_country(design: Design) -> list[Grouping]:
    sides = design.countries
    return [Grouping.from_codes(sides[0])] if len(sides) == 1 else build_dyadic_groupings(*sides)


def _encode_pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return a code per unordered pair."""
    return combine_codes(np.minimum(first, second), np.maximum(first, second))


class Dependence(ABC):
    """`groups` maps each clustering column's name to its codes on the sample's rows."""

    label: str
    unit = "clusters"  # the word for groups in messages
    uses_groups = True  # False for the model-based variance
    one_way_indices: tuple[int, ...] = ()  # the groupings that are valid covariances on their own
    overlap = 1.0  # the number of groups per degree of freedom
    min_groups = 2

    def __init__(self, problem: Problem, groups: dict[str, np.ndarray]) -> None:
        design = problem.design
        self.groups, self.is_linear = groups, problem.family.is_linear
        self.n_rows = len(design.rows)
        self.groupings = self._build_groupings(*groups.values())
        self.n_groups = self._count_groups()
        n_levels = len(problem.level_solver.coefficient_names) if problem.level_solver else 0
        self.n_params = len(design.columns) + n_levels + self._count_effect_params(design.effects)
        self.n_absorbed = self._count_effect_params(design.absorbed)
        self._validate_row_count(design)
        self._validate_group_count()

    @abstractmethod
    def _build_groupings(self, *codes: np.ndarray) -> list[Grouping]: ...

    def _count_groups(self) -> int:
        positive = [grouping for grouping in self.groupings if grouping.weight > 0]
        return min(grouping.membership.shape[0] for grouping in positive)

    def _list_cluster_codes(self) -> Sequence[np.ndarray]:
        return list(self.groups.values())

    def _count_effect_params(self, effects: Sequence[Effect]) -> int:
        """Count the effects' parameters, omitting intercepts that are nested in the clusters."""
        cluster_codes = self._list_cluster_codes()
        intercept_effects = [effect for effect in effects if effect.slope is None]
        level_count = sum(
            effect.n_levels - 1
            for effect in intercept_effects
            if not any(is_nested(effect.codes, codes) for codes in cluster_codes)
        )
        constant_count = 1 if intercept_effects else 0
        slope_count = sum(effect.n_levels for effect in effects if effect.slope is not None)
        return level_count + constant_count + slope_count

    def _validate_row_count(self, design: Design) -> None:
        if self.n_rows <= self.n_params:
            effects = " and the fixed effects" if design.effects else ""
            dropped = describe_dropped_rows(design.dropped)
            raise InputError(
                f"{self.n_rows:,} usable rows are too few for {len(design.coefficient_names)} "
                f"terms{effects}.{f' Dropped: {dropped}.' if dropped else ''}",
                code="too_few_rows",
            )

    def _validate_group_count(self) -> None:
        if self.n_groups < self.min_groups:
            raise InputError(
                f"The rows used form too few clusters ({self.n_groups}) of "
                f"{' and '.join(map(str, self.groups))}. Cluster by another column, or use "
                f"{format_option('vcov', 'robust')}.",
                code="too_few_clusters",
            )

    def with_extra_params(self, count: int) -> Self:
        """Return the same groups for a model on these rows with `count` more parameters."""
        dependence = copy.copy(self)
        dependence.n_params += count
        return dependence

    @property
    def df(self) -> float:
        """The degrees of freedom of t tests."""
        return self.n_groups - 1

    @property
    def small_sample_factor(self) -> float:
        """(n - 1) / (n - k) · G / (G - 1)."""
        row_factor = (self.n_rows - 1) / (self.n_rows - self.n_params)
        return row_factor * self.n_groups / (self.n_groups - 1)

    def collect_warnings(self, duplicate_row_count: int) -> list[AnalysisWarning]:
        """`duplicate_row_count` rows have the same country and year as an earlier row."""
        if self.n_groups < MIN_RELIABLE_CLUSTERS:
            message = f"Standard errors from only {self.n_groups} clusters are unreliable."
            return [AnalysisWarning(message, code="few_clusters")]
        return []


class Clustered(Dependence):
    """One-way clusters, or two-way: V₁ + V₂ - V₁∩₂ (Cameron, Gelbach and Miller 2011)."""

    def _build_groupings(self, *codes: np.ndarray) -> list[Grouping]:
        groupings = [Grouping.from_codes(cluster_codes) for cluster_codes in codes]
        self.label = "clustered by " + " and ".join(
            f"{name} ({grouping.membership.shape[0]:,})"
            for name, grouping in zip(self.groups, groupings, strict=True)
        )
        if len(codes) == 1:
            return groupings
        self.one_way_indices = (0, 1)
        return [*groupings, Grouping.from_codes(combine_codes(*codes), weight=-1)]


class Dyadic(Dependence):
    """Any two rows that share a country may be dependent (Aronow, Samii and Assenova 2015)."""

    unit = "countries"
    one_way_indices = (1,)
    min_groups = 3  # two countries form a single dyad

    def _build_groupings(self, *codes: np.ndarray) -> list[Grouping]:
        groupings = build_dyadic_groupings(*codes)
        self.label = f"dyad-robust ({groupings[0].membership.shape[0]:,} countries)"
        return groupings

    def _list_cluster_codes(self) -> Sequence[np.ndarray]:
        return [*self.groups.values(), _encode_pairs(*self.groups.values())]


class Robust(Dependence):
    """Each row is its own group, so the small-sample factor is HC1's n / (n - k)."""

    label = "heteroskedasticity-robust"
    unit = "rows"

    def _build_groupings(self, *codes: np.ndarray) -> list[Grouping]:
        return [Grouping(sparse.eye_array(self.n_rows, format="csr"))]

    @property
    def df(self) -> float:
        return self.n_rows - self.n_params if self.is_linear else np.inf

    def collect_warnings(self, duplicate_row_count: int) -> list[AnalysisWarning]:
        if not duplicate_row_count:
            return []
        message = (
            f"{duplicate_row_count:,} rows repeat another row's country and year. They share its "
            "score and its error, so unclustered standard errors are too small."
        )
        return [AnalysisWarning(message, code="duplicate_rows")]


class Independent(Robust):
    """The model-based variance."""

    label = "iid"
    uses_groups = False

    @property
    def small_sample_factor(self) -> float:
        """(n - 1) / (n - k)."""
        return (self.n_rows - 1) / (self.n_rows - self.n_params)


def _build_moving_windows(periods: np.ndarray, units: np.ndarray | int, lag: int) -> Grouping:
    """Group each unit's rows by windows of `lag` + 1 periods, which gives Bartlett weights."""
    width, n_rows = lag + 1, len(periods)
    first_windows = units * (periods.max() + width) + periods
    windows = renumber_codes(np.add.outer(np.arange(width), first_windows).ravel())
    rows = np.tile(np.arange(n_rows), width)
    return Grouping(build_membership(windows, rows, n_rows), weight=1 / width)


def _sum_squared_bartlett_weights(lag: int) -> float:
    return (2 * (lag + 1) ** 2 + 1) / (3 * (lag + 1))


class DriscollKraay(Dependence):
    """Rows d years apart have Bartlett weight 1 - d / (L + 1) (Driscoll and Kraay 1998).

    With T years, the lag is L = ⌊T^¼⌋. That weight is the number of moving windows of L + 1 years
    that contain both years, divided by L + 1, so the groups are those windows.
    """

    unit = "runs of years"

    def _build_groupings(self, *codes: np.ndarray) -> list[Grouping]:
        # As in fixest, consecutive observed years are one step apart, as five-year periods need.
        _, periods = np.unique(codes[0], return_inverse=True)
        self.n_years = int(periods.max()) + 1
        self.lag = int(self.n_years**0.25)
        self.label = f"Driscoll-Kraay ({self.n_years} years, lag {self.lag})"
        self.overlap = _sum_squared_bartlett_weights(self.lag)
        return [_build_moving_windows(periods, 0, self.lag)]

    def _count_groups(self) -> int:
        return self.n_years

    def _list_cluster_codes(self) -> Sequence[np.ndarray]:
        return []

    def _validate_group_count(self) -> None:
        if self.n_years < MIN_YEARS:
            raise InputError(
                f"Driscoll-Kraay standard errors require at least {MIN_YEARS} years, but the rows "
                f"used have only {self.n_years}. Cluster by country instead.",
                code="too_few_years",
            )

    def collect_warnings(self, duplicate_row_count: int) -> list[AnalysisWarning]:
        if self.n_years < MIN_RELIABLE_YEARS:
            message = f"Driscoll-Kraay errors from only {self.n_years} years are unreliable."
            return [AnalysisWarning(message, code="few_years")]
        return []


class PanelDependence(Dependence):
    """Requires one row per unit and year. `groups` has the years, then each side's countries."""

    name: str

    def _index_cells(self, years: np.ndarray, *sides: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's period and unit. Consecutive observed years are one period apart."""
        _, periods = np.unique(years, return_inverse=True)
        units = renumber_codes(reduce(combine_codes, sides))
        self.n_years = int(periods.max()) + 1
        if duplicate_count := self.n_rows - 1 - combine_codes(units, periods).max():
            raise InputError(
                f"{self.name} standard errors require one row for each country and year, but "
                f"{duplicate_count:,} rows duplicate an earlier row. Cluster by country instead.",
                code="duplicate_key",
            )
        return periods, units

    def _list_cluster_codes(self) -> Sequence[np.ndarray]:
        return []

    def _validate_group_count(self) -> None:
        if self.n_years < self.min_groups:
            raise InputError(
                f"{self.name} standard errors require several years, but the rows used have "
                f"{self.n_years}. Use {format_option('vcov', 'robust')} instead.",
                code="too_few_years",
            )


class NeweyWest(PanelDependence):
    """The weights of `DriscollKraay` within each unit; units are independent (Newey, West 1987)."""

    name = "Newey-West"
    unit = "runs of years"

    def _build_groupings(self, *codes: np.ndarray) -> list[Grouping]:
        periods, units = self._index_cells(*codes)
        self.lag = int(self.n_years**0.25)
        self.label = f"Newey-West ({self.n_years} years, lag {self.lag})"
        self.overlap = _sum_squared_bartlett_weights(self.lag)
        return [_build_moving_windows(periods, units, self.lag)]

    @property
    def df(self) -> float:
        return self.n_years - 1

    @property
    def small_sample_factor(self) -> float:
        """(n - 1) / (n - k) · T / (T - 1), for T years."""
        row_factor = (self.n_rows - 1) / (self.n_rows - self.n_params)
        return row_factor * self.n_years / (self.n_years - 1)

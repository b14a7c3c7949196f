"""A specification joined to its data, and the data that the Stan program takes."""

from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from probdem.errors import EstimationError, InputError
from probdem.estimation import stan
from probdem.estimation.democracy import game, path
from probdem.estimation.democracy.design import Design, list_formula_variables
from probdem.estimation.democracy.inputs import Inputs, imputation, list_variables
from probdem.estimation.democracy.inputs.keys import STATE_YEAR
from probdem.estimation.democracy.inputs.vdem import QUESTIONS
from probdem.estimation.democracy.specs import EQUATIONS, Specification
from probdem.estimation.report import Report
from probdem.tables import match_columns

# In the order of `kind_counts` in the Stan program.
KINDS = ("transfer", "manipulated", "stayed", "fair win")
_MIN_ELECTIONS_PER_COEFFICIENT = 2
_DENSITY_BATCH_SIZE = 100  # points per batch, which bounds the (elections, points) temporaries


@dataclass(frozen=True, eq=False)
class Model:
    """`elections` is the sample; its column `kind` is the outcome that the likelihood observes.
    `conduct` has NELDA's warnings and V-Dem's answers, sorted by state and year."""

    specification: Specification
    elections: pd.DataFrame
    conduct: pd.DataFrame = field(default_factory=pd.DataFrame)

    @cached_property
    def design(self) -> Design:
        return Design.from_elections(self.specification, self.elections)

    @cached_property
    def matrix(self) -> np.ndarray:
        """The standardized terms, (elections, coefficients)."""
        return self.design.build_matrix(self.elections)

    @cached_property
    def free_mask(self) -> np.ndarray:
        """The coefficients in the likelihood: a non-strategic one omits voter_manipulation."""
        return self.specification.strategic | ~self.design.get_equation_mask("voter_manipulation")

    @cached_property
    def prior_precision(self) -> np.ndarray:
        """1 / prior_sd^2 for each coefficient."""
        equations = self.design.index.get_level_values("equation")
        return np.array([self.specification.get_prior_sd(name) ** -2.0 for name in equations])

    @cached_property
    def conduct_records(self) -> pd.DataFrame:
        """The rows of `conduct` that answer any of the specification's warnings."""
        warnings = list(self.specification.warnings)
        return self.conduct.dropna(subset=warnings, how="all") if warnings else self.elections[:0]

    @cached_property
    def rated_records(self) -> pd.DataFrame:
        """The rows of `conduct` with V-Dem's answers, if used. `rating` is the answers' mean."""
        if not self.specification.uses_vdem:
            return self.elections[:0].assign(rating=0.0)
        rows = self.conduct.dropna(subset=list(QUESTIONS))
        return rows.assign(rating=rows[list(QUESTIONS)].mean(axis=1))

    @cached_property
    def nodes(self) -> np.ndarray:
        """The sorted keys of the state-years at which the path is sampled."""
        tables = (self.elections, self.conduct_records, self.rated_records)
        return np.unique(np.concatenate([path.encode_nodes(table) for table in tables]))

    @cached_property
    def _equation_blocks(self) -> list[tuple[np.ndarray, np.ndarray]]:
        masks = map(self.design.get_equation_mask, EQUATIONS)
        return [(self.matrix[:, mask], mask) for mask in masks]

    @cached_property
    def _kinds(self) -> np.ndarray:
        return self.elections["kind"].to_numpy(str)

    def select_elections(self, mask: pd.Series | np.ndarray) -> Self:
        return replace(self, elections=self.elections[mask].reset_index(drop=True))

    def predict_probabilities(
        self,
        rows: pd.DataFrame,
        beta: np.ndarray,
        path_utility: np.ndarray | float = 0.0,
        voter_shift: np.ndarray | float = 0.0,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the probabilities that the leader loses, and that a defeated leader steps down.

        Each is (rows, draws) if `beta` is (draws, coefficients), and (rows,) if (coefficients,).
        `path_utility` is added to the leader's utility, and `voter_shift` to both of the voter's.
        """
        manipulation, step_down, leader = (
            self.design.compute_utility(rows, equation, beta) for equation in EQUATIONS
        )
        utilities = manipulation + voter_shift, step_down + voter_shift, leader + path_utility
        return game.compute_probabilities(*utilities, self.specification.strategic)

    def compute_log_density(self, points: np.ndarray) -> np.ndarray:
        """Return the (points,) log posterior at (points, coefficients) `points`, without a path.

        It is sum(log P(kind | beta)) - sum(prior_precision * beta^2) / 2, which equals the Stan
        program's `lp__`. The Metropolis sampler needs 32,000 sequential evaluations, and CmdStan
        would start a process for each.
        """
        strategic, log_densities = self.specification.strategic, []
        for beta in np.array_split(points, len(points) // _DENSITY_BATCH_SIZE + 1):
            manipulation, step_down, leader = (
                block @ beta[:, mask].T for block, mask in self._equation_blocks
            )
            manipulation = manipulation + self.specification.relative_manipulation * step_down
            probabilities = game.compute_probabilities(manipulation, step_down, leader, strategic)
            log_likelihood = game.compute_log_likelihood(self._kinds, *probabilities).sum(axis=0)
            log_densities.append(log_likelihood - beta**2 @ self.prior_precision / 2)
        return np.concatenate(log_densities)

    def build_stan_data(
        self, *, use_priors: bool, evaluation_rows: pd.DataFrame | None = None
    ) -> dict[str, Any]:
        """Return the Stan program's data block.

        Stan reports the log-likelihood of `evaluation_rows` in the order of `order_by_kind`.
        """
        order, kind_counts = order_by_kind(self.elections)
        # A coefficient outside the likelihood always has a prior, so that it has an optimum.
        has_prior = use_priors | ~self.free_mask
        data = {
            "strategic": int(self.specification.strategic),
            "relative_manipulation": int(self.specification.relative_manipulation),
            "has_detection": int(self.specification.uses_detection),
            "is_verified": [],
            "K": [int(self.design.get_equation_mask(name).sum()) for name in EQUATIONS],
            "prior_precision": np.where(has_prior, self.prior_precision, 0.0),
            "kind_counts": kind_counts,
            "X": self.matrix[order],
            "evaluation_kind_counts": [0] * len(KINDS),
            "X_evaluation": np.empty((0, len(self.design.index))),
        }
        if self.specification.uses_detection:
            is_verified = self.elections["verified"].to_numpy(float)
            data["is_verified"] = is_verified[self._kinds == "manipulated"]
        if evaluation_rows is not None:
            evaluation_order, data["evaluation_kind_counts"] = order_by_kind(evaluation_rows)
            data["X_evaluation"] = self.design.build_matrix(evaluation_rows)[evaluation_order]
        return data | self._build_path_data(order) | self._build_warning_data()

    def _build_path_data(self, election_order: np.ndarray) -> dict[str, Any]:
        has_path = self.specification.path
        nodes, election_nodes, record_nodes, rated_nodes = np.empty((4, 0), dtype=int)
        if has_path:
            nodes, election_nodes = self.nodes, path.encode_nodes(self.elections)[election_order]
            record_nodes = path.encode_nodes(self.conduct_records)
            rated_nodes = path.encode_nodes(self.rated_records)
        is_unrated = ~np.isin(nodes, rated_nodes)
        next_rated_nodes, next_gaps = path.compute_gap_years_to_next(nodes[is_unrated], rated_nodes)
        node_keys = {
            "election_node": election_nodes,
            "rating_node": rated_nodes,
            "unrated_node": nodes[is_unrated],
            "next_rated_node": next_rated_nodes,
            "record_node": record_nodes,
        }
        gaps = {
            "rating_gap_index": path.compute_gap_years(rated_nodes),
            "previous_gap_index": path.compute_gap_years(nodes)[is_unrated],
            "next_gap_index": next_gaps,
            "record_gap_index": path.compute_gap_years(record_nodes),
        }
        return {
            "has_path": int(has_path),
            "has_voter_path": int(has_path and self.specification.voter_path),
            "path_prior_scale": self.specification.path_prior_scale,
            "max_gap": int(max(years.max(initial=1) for years in gaps.values())),
            "node_count": len(nodes),
            "rating_count": len(rated_nodes),
            "X_rating": self.design.build_block(self.rated_records, "leader")[:, 1:],
            "ratings": self.rated_records["rating"].to_numpy(float),
            "scaled_year": scale_years(self.conduct_records) if has_path else [],
            **{name: np.searchsorted(nodes, keys) + 1 for name, keys in node_keys.items()},
            **{name: years + 1 for name, years in gaps.items()},
        }

    def _build_warning_data(self) -> dict[str, Any]:
        answers = self.conduct_records[list(self.specification.warnings)].to_numpy(float).T
        is_answered = ~np.isnan(answers)
        return {
            "record_count": len(self.conduct_records),
            "X_record": self.design.build_block(self.conduct_records, "leader")[:, 1:],
            "warning_count": len(answers),
            "answer_counts": is_answered.sum(axis=1),
            "answer_record": np.nonzero(is_answered)[1] + 1,
            "answers": answers[is_answered].astype(int),
        }


def scale_years(rows: pd.DataFrame) -> np.ndarray:
    """Return (year - 1990) / 20, the predictor of the warnings' trends."""
    return (rows["year"].to_numpy(float) - 1990) / 20


@cache
def load_stan_model() -> Any:
    return stan.load_model("democracy")


def order_by_kind(elections: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices that sort `elections` by `KINDS`, and the count of each kind."""
    codes = pd.Categorical(elections["kind"], KINDS).codes
    return np.argsort(codes, kind="stable"), np.bincount(codes, minlength=len(KINDS))


def merge_user_covariates(rows: pd.DataFrame, specification: Specification) -> pd.DataFrame:
    """Add the user's covariates that `specification` uses. They replace any of the same name."""
    covariates = specification.covariates
    used_names = [*list_formula_variables(specification), *specification.require]
    builtin_names = list(list_variables()["variable"])
    user_names = []
    if covariates is not None:
        headers = match_columns(used_names, list(covariates.columns))  # ignores letter case
        covariates = covariates.rename(columns={header: name for name, header in headers.items()})
        user_names = [name for name in covariates.columns if name not in STATE_YEAR]
    valid_names = [*builtin_names, "year", *user_names]
    if unknown_names := [name for name in used_names if name not in valid_names]:
        raise InputError(
            f"There is no variable {unknown_names[0]}. The variables: {', '.join(valid_names)}.",
            code="unknown_column",
        )
    if covariates is None:
        return rows
    added_names = [name for name in user_names if name in used_names]
    for name in added_names:
        if name in rows and name not in builtin_names:
            raise InputError(
                f"The name {name} is reserved by probdem. Rename that column of covariates.",
                code="reserved_name",
            )
        _require_numeric(covariates[name])
    table = rows.drop(columns=added_names, errors="ignore")
    retained_names = set(valid_names) - set(added_names)
    table["filled"] = imputation.filter_name_lists(table["filled"], retained_names)
    return table.merge(covariates[[*STATE_YEAR, *added_names]], on=STATE_YEAR, how="left")


def _require_numeric(column: pd.Series) -> None:
    if not pd.api.types.is_numeric_dtype(column):
        text_values = column[pd.to_numeric(column, errors="coerce").isna()].dropna().tolist()
        raise InputError(
            f"The covariate {column.name} must be numeric, but has text: {text_values[:3]}.",
            code="non_numeric_column",
        )


def build_model(
    specification: Specification, inputs: Inputs, report: Report | None = None
) -> Model:
    """Select the sample of `specification`, and record the dropped elections in `report`."""
    elections = _select_sample(specification, inputs.elections, report or Report())
    return Model(specification, elections, _select_conduct(specification, inputs.conduct))


def _select_sample(
    specification: Specification, elections: pd.DataFrame, report: Report
) -> pd.DataFrame:
    table = merge_user_covariates(elections, specification)
    variables, required = list_formula_variables(specification), set(specification.require)
    exclusions = {
        "outside the sample's years": ~table["year"].between(*specification.sample),
        "lacks a variable of the user's own": table[[*variables, *required]].isna().any(axis=1),
        "lacks a required variable": imputation.filter_name_lists(table["filled"], required) != "",
        "held by a transitional government": table["caretaker"] & (not specification.caretakers),
    }
    is_selected = pd.Series(True, index=table.index)
    for reason, is_excluded in exclusions.items():
        dropped_ids = table["id"][is_selected & is_excluded]
        report.record_rows(f"sample of {specification.name}", "dropped", reason, dropped_ids)
        is_selected &= ~is_excluded
    table = table[is_selected].reset_index(drop=True)
    table["kind"] = _code_kinds(table, specification.anchors)
    is_verified = table["verified"] & ("paper" in specification.anchors)
    table["verified"] = (is_verified & (table["kind"] != "stayed")) | (table["kind"] == "fair win")

    min_count = _MIN_ELECTIONS_PER_COEFFICIENT * (len(EQUATIONS) + len(variables))
    if len(table) < min_count:
        raise EstimationError(
            f"{specification.name} has {len(table)} elections in its sample, and its coefficients "
            f"require at least {min_count}. Widen `sample`, or check the coverage of `covariates`.",
            code="too_few_rows",
        )
    return table


def _code_kinds(elections: pd.DataFrame, anchor_sets: tuple[str, ...]) -> pd.Series:
    """Return the outcomes as the likelihood observes them, given the anchors in `anchor_sets`."""
    outcome = elections["outcome"]
    is_anchor = elections["anchor"].isin([*anchor_sets, "own"])
    kind = outcome.where(is_anchor | (outcome == "transfer"), "stayed")
    has_report = elections.filter([f"{name}_fraud" for name in anchor_sets]).any(axis=1)
    return kind.mask((kind == "stayed") & has_report, "manipulated")


def _select_conduct(specification: Specification, conduct: pd.DataFrame) -> pd.DataFrame:
    table = merge_user_covariates(conduct, specification)
    table = table[table["year"].between(*specification.sample)]
    table = table.dropna(subset=list_formula_variables(specification))
    for warning in specification.warnings:
        if table[warning].nunique() <= 1:
            raise EstimationError(
                f"The warning {warning} is constant in the sample of {specification.name}. "
                "Remove it from `warnings`, or widen `sample`.",
                code="not_identified",
            )
    return table.iloc[np.argsort(path.encode_nodes(table))].reset_index(drop=True)

"""Functions of a fit's coefficients, and joint tests of them, by the delta method."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from probdem.analysis.estimators.estimates import Estimates, Inference
from probdem.analysis.results.inference import build_inference_table, tabulate_combinations
from probdem.errors import AnalysisWarning, EstimationError, InputError, emit_warning
from probdem.expressions import Expression, parse_expression, split_top_level
from probdem.expressions.syntax import Call, Chain, Constant, Name, Node, Prefix, walk_tree
from probdem.expressions.tokens import truncate_text
from probdem.messages import format_list

_DIFFERENCE_STEP = 1e-4  # in standard errors of the coefficient
_MIN_RELATIVE_STEP = 1e-7  # of the coefficient, so that rounding error stays negligible
_MIN_EIGENVALUE = 1e-10  # below this, the hypotheses' correlation matrix is singular
_MAX_DENOMINATOR_DF = 1e9  # represents infinite df
_ARITHMETIC_OPERATORS = set("+-*/^")
_DIFFERENTIABLE_FUNCTIONS = {
    *("I", "log", "log2", "log10", "log1p", "exp", "expm1"),
    *("sqrt", "abs", "asinh", "tanh"),
}


@dataclass(frozen=True, eq=False)
class HypothesisTester:
    terms: list[str]
    estimates: Estimates

    def test_separately(self, hypotheses: str | Sequence[str], level: float) -> pd.DataFrame:
        """Estimate each g(b), with the standard error sqrt(G V G') for its gradient G."""
        texts = _normalize_hypotheses(hypotheses)
        trees = [self._parse_hypothesis(text) for text in texts]
        inference = self._infer_expressions(texts, trees)
        for index, (text, tree) in enumerate(zip(texts, trees, strict=True)):
            if self._has_insignificant_denominator(text, tree, level):
                inference.std_error[index] = inference.df[index] = np.nan
                message = (
                    f"No interval for {truncate_text(text)}: the confidence interval of a "
                    "denominator includes zero, so that of the ratio is unbounded."
                )
                emit_warning(AnalysisWarning(message, code="unbounded_interval"))
        table = build_inference_table(inference, level)
        table.insert(0, "term", texts)
        return table

    def test_combination(self, weights: Mapping[str, float], level: float) -> pd.DataFrame:
        if not isinstance(weights, Mapping | pd.Series) or not len(weights):
            raise InputError(
                'weights must map terms to numbers, as in {"x": 1, "z": -1}.',
                code="invalid_argument",
            )
        weight_by_term = dict(weights.items())
        if unknown_terms := [term for term in weight_by_term if term not in self.terms]:
            raise InputError(
                f"The model has no term {format_list(unknown_terms)}. It has "
                f"{format_list(self.terms, 20)}.",
                code="unknown_term",
            )
        label = " + ".join(
            term if weight == 1 else f"{weight:g} * {term}"
            for term, weight in weight_by_term.items()
        )
        row = np.array([[weight_by_term.get(term, 0.0) for term in self.terms]])
        return tabulate_combinations(self.estimates, row, level, [label.replace("+ -", "- ")])

    def test_jointly(self, hypotheses: str | Sequence[str]) -> pd.DataFrame:
        """Test q hypotheses g(b) = 0 by F = t' R⁻¹ t / q, on q and the smallest separate df.

        t (q,) holds the separate t statistics, and R is the correlation matrix of G V G', for the
        Jacobian G (q x params) and the params' covariance V. With several error models, F is the
        smallest among them and on the line between any two.
        """
        texts = _normalize_hypotheses(hypotheses)
        trees = [self._parse_hypothesis(text) for text in texts]
        _, std_error, df, values, std_errors = self._infer_expressions(texts, trees)
        if (is_untestable := np.isnan(df) | ~(std_error > 0)).any():
            text = truncate_text(texts[is_untestable.argmax()])
            raise EstimationError(
                f"{text} cannot be tested: it has no standard error.", code="untestable_hypothesis"
            )
        if (count := len(texts)) > self.estimates.complete_df:
            raise EstimationError(
                f"{count} hypotheses cannot be tested jointly: the covariance has only "
                f"{self.estimates.complete_df:g} degrees of freedom. Test fewer hypotheses.",
                code="too_few_clusters",
            )
        whitened = []
        for estimates, t_statistics in zip(
            self.estimates.alternatives, values / std_errors, strict=True
        ):
            _, gradients = self._differentiate_expressions(texts, trees, estimates.params)
            whitened.append(
                _whiten_statistics(t_statistics, gradients @ estimates.covariance @ gradients.T)
            )
        statistic = _compute_min_squared_norm(np.array(whitened)) / count
        row = {
            "hypothesis": ", ".join(texts),
            "statistic": statistic,
            "df1": count,
            "df2": df.min(),
            "p_value": special.fdtrc(count, min(df.min(), _MAX_DENOMINATOR_DF), statistic),
        }
        return pd.DataFrame([row])

    def _parse_hypothesis(self, text: str) -> Node:
        """Parse the left side minus the right side, with each model term as a single Name."""
        if text in self.terms:
            return Name(text)
        term_by_node: dict[Node, str] = {}
        for term in self.terms:
            with suppress(InputError):  # a name such as kind[T.b] must be written in backticks
                term_by_node[parse_expression(term).tree] = term
        term_by_node |= {Name(term): term for term in self.terms}
        sides = [
            side for part in split_top_level(text, "=") for side in split_top_level(part, "==")
        ]
        if len(sides) > 2 or not all(sides):
            raise InputError(
                f"{truncate_text(text)!r} is not a valid hypothesis. Write an expression or one "
                "equation, such as a / b or a = b.",
                code="syntax_error",
            )
        try:
            tree = parse_expression(" - ".join(f"({side})" for side in sides)).tree
        except InputError as error:
            raise InputError(
                f"{error} The names in a hypothesis are the model's terms; quote one that has "
                f"brackets or spaces in backticks: `{self.terms[-1]}`.",
                code=error.code,
            ) from None
        return self._substitute_terms(tree, term_by_node, text)

    def _substitute_terms(self, root: Node, term_by_node: dict[Node, str], text: str) -> Node:
        def substitute_node(node: Node) -> Node:
            match node:
                case _ if node in term_by_node:
                    return Name(term_by_node[node])
                case Constant(int() | float()):
                    return node
                case Prefix("-" | "+" as sign, operand):
                    return Prefix(sign, substitute_node(operand))
                case Chain(operators, operands) if set(operators) <= _ARITHMETIC_OPERATORS:
                    return replace(node, operands=tuple(map(substitute_node, operands)))
                case Call(function, arguments, ()) if function in _DIFFERENTIABLE_FUNCTIONS:
                    return Call(function, tuple(map(substitute_node, arguments)))
            raise InputError(
                f"{truncate_text(text)} may contain only the model's terms, numbers and "
                f"arithmetic. The terms are {format_list(self.terms, 20)}.",
                code="unknown_term",
            )

        return substitute_node(root)

    def _infer_expressions(self, texts: list[str], trees: list[Node]) -> Inference:
        """Evaluate each error model at its own params, which may be far from the reported ones."""

        def infer_expressions(estimates: Estimates) -> Inference:
            values, gradients = self._differentiate_expressions(texts, trees, estimates.params)
            return estimates.infer_combinations(gradients, values)

        alternatives = [infer_expressions(estimates) for estimates in self.estimates.alternatives]
        return infer_expressions(self.estimates)._replace(
            alternative_estimates=np.array([inference.estimate for inference in alternatives]),
            alternative_std_errors=np.array([inference.std_error for inference in alternatives]),
        )

    def _differentiate_expressions(
        self, texts: list[str], trees: list[Node], params: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the values (expressions,) and central differences (expressions x params)."""
        index_by_term = {term: index for index, term in enumerate(self.terms)}
        steps = _DIFFERENCE_STEP * np.sqrt(np.abs(self.estimates.covariance.diagonal()))
        steps = np.maximum(steps, _MIN_RELATIVE_STEP * np.abs(params) + 1e-150)
        values, gradients = np.empty(len(trees)), np.zeros((len(trees), len(params)))
        for row, expression in enumerate(map(Expression, texts, trees, strict=True)):
            indices = [index_by_term[name.column] for name in expression.names]
            offsets = np.diag(steps[indices])
            points = params[indices, None] + np.hstack(
                [np.zeros((len(indices), 1)), offsets, -offsets]
            )
            results = expression.evaluate(dict(zip(expression.names, points, strict=True)))
            if not np.isfinite(results).all():
                raise InputError(
                    f"{truncate_text(expression.label)} is not finite at the estimates.",
                    code="non_finite_term",
                )
            forward, backward = np.split(results[1:], 2)
            values[row] = results[0]
            gradients[row, indices] = (forward - backward) / (2 * steps[indices])
        return values, gradients

    def _has_insignificant_denominator(self, text: str, tree: Node, level: float) -> bool:
        """Return whether a denominator's interval includes zero (Fieller 1954)."""
        if not (denominators := list(_iter_denominators(tree))):
            return False
        inference = self._infer_expressions([text] * len(denominators), denominators)
        table = build_inference_table(inference, level)
        return bool((table["conf_low"] * table["conf_high"] <= 0).any())


def _whiten_statistics(t_statistics: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Return R^(-1/2) t, (q,), where R is the correlation matrix of `covariance` (q, q)."""
    scales = np.sqrt(np.abs(covariance.diagonal())) + 1e-300
    eigenvalues, eigenvectors = np.linalg.eigh(covariance / np.outer(scales, scales))
    if eigenvalues[0] < _MIN_EIGENVALUE:
        raise EstimationError(
            f"These {len(scales)} hypotheses cannot be tested jointly: their covariance is "
            "singular. Remove any that the others imply.",
            code="untestable_hypothesis",
        )
    return np.asarray(eigenvectors @ (t_statistics @ eigenvectors / np.sqrt(eigenvalues)))


def _compute_min_squared_norm(points: np.ndarray) -> float:
    """Return the least |a + w (b - a)|² over rows a and b of `points` (m, q), and w in [0, 1]."""
    starts, steps = points[:, None], points - points[:, None]
    weights = -(starts * steps).sum(axis=2) / np.maximum((steps**2).sum(axis=2), 1e-300)
    return float(((starts + weights.clip(0, 1)[..., None] * steps) ** 2).sum(axis=2).min())


def _iter_denominators(tree: Node) -> Iterator[Node]:
    """Yield the denominators that contain a coefficient."""
    for chain in (node for node in walk_tree(tree) if isinstance(node, Chain)):
        for operator, operand in zip(chain.operators, chain.operands[1:], strict=True):
            if operator == "/" and any(isinstance(node, Name) for node in walk_tree(operand)):
                yield operand


def _normalize_hypotheses(hypotheses: str | Sequence[str]) -> list[str]:
    is_scalar = isinstance(hypotheses, str) or not np.iterable(hypotheses)
    texts = [hypotheses] if is_scalar else list(hypotheses)
    if not texts or not all(isinstance(text, str) for text in texts):
        raise InputError(
            f"A hypothesis must be a string such as 'a = b'; got {hypotheses!r}.",
            code="invalid_argument",
        )
    return [str(text) for text in texts]

"""GLM families. η is the linear predictor, μ = g⁻¹(η) the mean, and V(μ) the variance function.

All methods operate elementwise. Notation follows McCullagh and Nelder (1989).
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy import special

from probdem.errors import InputError
from probdem.family_specs import FAMILY_NAMES, FAMILY_SPECS, FamilySpec

MIN_BINARY_VARIANCE = 1e-14
# Limits on |η|. They keep a probability about 1e-14 from 0 and 1, and a squared count finite.
MAX_LOGIT_PREDICTOR = 32
MAX_PROBIT_PREDICTOR = 7.6
MAX_CLOGLOG_PREDICTOR = 3.45  # its lower tail is the logit's
MAX_POISSON_PREDICTOR = 200
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(7)

type MeanAndDerivative = tuple[np.ndarray, np.ndarray]


class Family(ABC):
    spec: FamilySpec
    is_linear = False

    @property
    def name(self) -> str:
        return self.spec.name

    @abstractmethod
    def invert_link(self, linear_predictor: np.ndarray) -> MeanAndDerivative:
        """Return μ and dμ/dη."""

    @abstractmethod
    def compute_variance(self, mean: np.ndarray) -> np.ndarray:
        """Return V(μ)."""

    @abstractmethod
    def initialize_predictor(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the starting η for IRLS."""

    @abstractmethod
    def compute_log_likelihood(self, y: np.ndarray, mean: np.ndarray) -> np.ndarray:
        """Return each row's log likelihood, omitting terms that do not depend on μ."""

    def compute_scores(self, y: np.ndarray, linear_predictor: np.ndarray) -> np.ndarray:
        """Return a new array of d(log likelihood)/dη = (y - μ) (dμ/dη) / V(μ)."""
        mean, derivative = self.invert_link(linear_predictor)
        return np.asarray((y - mean) * derivative / self.compute_variance(mean))

    def integrate_inverse_link(
        self, linear_predictor: np.ndarray, error_variance: np.ndarray | None = None
    ) -> MeanAndDerivative:
        """Return the expectations of μ and dμ/dη at η + e, where e ~ N(0, `error_variance`).

        Both arguments have shape (rows,). The integral is by 7-point Gauss-Hermite quadrature. For
        an error that is not normal, pass draws of e, (draws, rows), as `error_variance`.
        """
        if error_variance is None:
            return self.invert_link(linear_predictor)
        if error_variance.ndim == 2:
            means, derivatives = self.invert_link(linear_predictor + error_variance)
            return means.mean(axis=0), derivatives.mean(axis=0)
        node_predictors = linear_predictor + _NODES[:, None] * np.sqrt(error_variance)
        means, derivatives = self.invert_link(node_predictors)
        total_weight = _NODE_WEIGHTS.sum()
        return _NODE_WEIGHTS @ means / total_weight, _NODE_WEIGHTS @ derivatives / total_weight


class Gaussian(Family):
    """μ = η and V(μ) = 1."""

    spec = FAMILY_SPECS["gaussian"]
    is_linear = True

    def invert_link(self, linear_predictor: np.ndarray) -> MeanAndDerivative:
        return linear_predictor, np.ones_like(linear_predictor)

    def compute_variance(self, mean: np.ndarray) -> np.ndarray:
        return np.ones_like(mean)

    def initialize_predictor(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return y

    def compute_log_likelihood(self, y: np.ndarray, mean: np.ndarray) -> np.ndarray:
        return -((y - mean) ** 2) / 2


class _Binary(Family):
    """V(μ) = μ (1 - μ)."""

    initial_predictor: float  # g(0.75), so that IRLS starts at μ = (y + 0.5) / 2, as glm() does

    def compute_variance(self, mean: np.ndarray) -> np.ndarray:
        return np.maximum(mean * (1 - mean), MIN_BINARY_VARIANCE)

    def initialize_predictor(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return (2 * y - 1) * self.initial_predictor

    def compute_log_likelihood(self, y: np.ndarray, mean: np.ndarray) -> np.ndarray:
        return np.asarray(y * np.log(mean) + (1 - y) * np.log1p(-mean))


class Logit(_Binary):
    """μ = 1 / (1 + exp(-η))."""

    spec = FAMILY_SPECS["logit"]
    initial_predictor = 1.1

    def invert_link(self, linear_predictor: np.ndarray) -> MeanAndDerivative:
        clipped = np.clip(linear_predictor, -MAX_LOGIT_PREDICTOR, MAX_LOGIT_PREDICTOR)
        mean = 1 / (1 + np.exp(-clipped))
        return mean, mean * (1 - mean)

    def compute_scores(self, y: np.ndarray, linear_predictor: np.ndarray) -> np.ndarray:
        """Return y - μ = y - 1 + 1 / (1 + exp(η)), in place: this is composition's hot path."""
        scores = np.exp(linear_predictor)
        scores += 1
        np.reciprocal(scores, out=scores)
        scores += y - 1
        return np.asarray(scores)


class Probit(_Binary):
    """μ = Φ(η)."""

    spec = FAMILY_SPECS["probit"]
    initial_predictor = 0.67

    def invert_link(self, linear_predictor: np.ndarray) -> MeanAndDerivative:
        clipped = np.clip(linear_predictor, -MAX_PROBIT_PREDICTOR, MAX_PROBIT_PREDICTOR)
        return special.ndtr(clipped), np.exp(-(clipped**2) / 2) / np.sqrt(2 * np.pi)


class Cloglog(_Binary):
    """μ = 1 - exp(-exp(η))."""

    spec = FAMILY_SPECS["cloglog"]

    def initialize_predictor(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.asarray(np.log(-np.log1p(-(y + 0.5) / 2)))

    def invert_link(self, linear_predictor: np.ndarray) -> MeanAndDerivative:
        hazard = np.exp(np.clip(linear_predictor, -MAX_LOGIT_PREDICTOR, MAX_CLOGLOG_PREDICTOR))
        return -np.expm1(-hazard), hazard * np.exp(-hazard)


class Poisson(Family):
    """μ = exp(η) and V(μ) = μ."""

    spec = FAMILY_SPECS["poisson"]

    def invert_link(self, linear_predictor: np.ndarray) -> MeanAndDerivative:
        mean = np.exp(np.clip(linear_predictor, -MAX_POISSON_PREDICTOR, MAX_POISSON_PREDICTOR))
        return mean, mean

    def compute_scores(self, y: np.ndarray, linear_predictor: np.ndarray) -> np.ndarray:
        return np.asarray(y - np.exp(linear_predictor))

    def compute_variance(self, mean: np.ndarray) -> np.ndarray:
        return mean

    def initialize_predictor(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.asarray(np.log((y + np.average(y, weights=weights)) / 2))

    def compute_log_likelihood(self, y: np.ndarray, mean: np.ndarray) -> np.ndarray:
        return np.asarray(y * np.log(mean) - mean)


GAUSSIAN = Gaussian()
FAMILIES = {family.name: family for family in (GAUSSIAN, Logit(), Probit(), Cloglog(), Poisson())}


def get_family(name: str) -> Family:
    if not isinstance(name, str) or name not in FAMILIES:
        raise InputError(
            f"family must be one of {', '.join(FAMILY_NAMES)}; got {name!r}.",
            code="invalid_argument",
        )
    return FAMILIES[name]

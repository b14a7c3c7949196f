"""Marginal distributions with a given mean and sd per row, on a possibly bounded scale."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

_BISECTION_STEPS = 16
# A variable in [0, 1] with mean m has variance at most m(1 - m), where it is Bernoulli and the
# probit slope is infinite. Target variances are capped at this fraction of that maximum.
_MAX_VARIANCE_FRACTION = 0.95
_MIN_PROBABILITY = 1e-12  # keeps the probit of a mean at a bound finite


@dataclass(frozen=True)
class Scale:
    """The range of a measure's possible values."""

    minimum: float = -np.inf
    maximum: float = np.inf

    def clip_to_interior(self, values: np.ndarray, reference: np.ndarray) -> np.ndarray:
        """Clip `values` (rows,) at the midpoints between `reference` (rows,) and each bound."""
        return np.asarray(
            values.clip((reference + self.minimum) / 2, (reference + self.maximum) / 2)
        )


@dataclass(frozen=True, eq=False)
class Marginals:
    """Each row's distribution: normal, lognormal with one bound, or probit-normal with two."""

    mean: np.ndarray
    sd: np.ndarray
    scale: Scale

    def transform_noise(self, noise: np.ndarray) -> np.ndarray:
        """Map Gaussian `noise` (rows, draws) to draws whose row means equal `mean` exactly.

        `noise` is overwritten: each row is standardized to z with sample mean 0 and sd 1. On an
        unbounded scale the draws are mean + sd z.
        """
        noise -= noise.mean(axis=1, keepdims=True)
        noise /= np.sqrt(np.einsum("ij,ij->i", noise, noise) / (noise.shape[1] - 1))[:, None]
        minimum, maximum = self.scale.minimum, self.scale.maximum
        if np.isfinite(minimum) and np.isfinite(maximum):
            draws = minimum + (maximum - minimum) * self._transform_to_unit_interval(noise)
            return np.asarray(draws.clip(minimum, maximum))
        if np.isfinite(minimum) or np.isfinite(maximum):
            return self._transform_to_lognormal(noise, minimum if np.isfinite(minimum) else maximum)
        noise *= self.sd[:, None]
        noise += self.mean[:, None]
        return noise

    def _transform_to_lognormal(self, noise: np.ndarray, bound: float) -> np.ndarray:
        """Return bound + d f / mean(f) for standardized `noise` z (rows, draws).

        Here d = mean - bound, f = exp(s z) and s² = log(1 + (sd / d)²). Means are over draws.
        """
        distance = (self.mean - bound)[:, None]
        relative_sd = np.divide(
            self.sd[:, None], distance, out=np.zeros_like(distance), where=distance != 0
        )
        factors = np.exp(noise * np.sqrt(np.log1p(relative_sd**2)))
        return np.asarray(bound + distance * factors / factors.mean(axis=1, keepdims=True))

    def _transform_to_unit_interval(self, noise: np.ndarray) -> np.ndarray:
        """Return u = Φ(a + b z) for standardized `noise` z (rows, draws), with exact row means.

        To move a row's sample mean to its target m without leaving [0, 1], u is contracted toward
        the bound c on the target's side: c + (u - c)(m - c) / (mean(u) - c).
        """
        target_mean, intercept, slope = self._probit_parameters
        draws = special.ndtr(intercept + slope * noise)
        sample_mean = draws.mean(axis=1, keepdims=True)
        bound = np.where(sample_mean < target_mean, 1.0, 0.0)
        contraction = np.divide(
            target_mean - bound,
            sample_mean - bound,
            out=np.zeros_like(sample_mean),
            where=sample_mean != bound,
        )
        draws *= contraction
        return np.asarray(draws + bound * (1 - contraction))

    @cached_property
    def _probit_parameters(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean m rescaled to [0, 1], and a and b such that Φ(a + b z) has both moments.

        Each has shape (rows, 1). With h = Φ⁻¹(m), a = h / sqrt(1 - r) and b² = r / (1 - r), the
        mean is m and the variance is m(1 - m) - 2 T(h, sqrt((1 - r) / (1 + r))), where T is Owen's
        function. The variance increases with r, so sqrt(r) is found by bisection on (0, 1).
        """
        width = self.scale.maximum - self.scale.minimum
        mean = (self.mean - self.scale.minimum) / width
        max_variance = mean * (1 - mean)
        probit_mean = special.ndtri(mean.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY))
        target_variance = np.minimum((self.sd / width) ** 2, _MAX_VARIANCE_FRACTION * max_variance)
        sqrt_r = np.full(len(mean), 0.5)
        for step in range(_BISECTION_STEPS):
            owens_t = special.owens_t(probit_mean, np.sqrt((1 - sqrt_r**2) / (1 + sqrt_r**2)))
            sqrt_r += np.sign(target_variance - max_variance + 2 * owens_t) / 2 ** (step + 2)
        sqrt_r[target_variance == 0] = 0
        inflation = (1 - sqrt_r**2) ** -0.5
        return mean[:, None], (probit_mean * inflation)[:, None], (sqrt_r * inflation)[:, None]

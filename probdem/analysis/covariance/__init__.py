"""The covariance of estimates, from sampling error and from the scores' posterior uncertainty."""

from probdem.analysis.covariance.dependence import Dependence
from probdem.analysis.covariance.specification import (
    BY_COUNTRY,
    Cluster,
    CovarianceSpec,
    resolve_covariance_spec,
)

__all__ = ["BY_COUNTRY", "Cluster", "CovarianceSpec", "Dependence", "resolve_covariance_spec"]

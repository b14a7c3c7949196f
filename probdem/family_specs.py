"""The outcome families that `regress` supports. Importing this module does not load numpy."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class FamilySpec:
    """A family's name, its distribution and link as R names them, and its outcome's range."""

    name: str
    distribution: str
    link: str
    minimum: float = -math.inf
    maximum: float = math.inf

    @property
    def finite_bounds(self) -> list[float]:
        return [bound for bound in (self.minimum, self.maximum) if math.isfinite(bound)]


FAMILY_SPECS = {
    spec.name: spec
    for spec in (
        FamilySpec("gaussian", "gaussian", "identity"),
        FamilySpec("logit", "binomial", "logit", minimum=0, maximum=1),
        FamilySpec("probit", "binomial", "probit", minimum=0, maximum=1),
        FamilySpec("cloglog", "binomial", "cloglog", minimum=0, maximum=1),
        FamilySpec("poisson", "poisson", "log", minimum=0),
    )
}
FAMILY_NAMES = tuple(FAMILY_SPECS)

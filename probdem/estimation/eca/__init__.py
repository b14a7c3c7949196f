"""Elite collective action in autocracies: a reconstruction of Kaire's measure."""

from probdem.estimation.eca.estimator import SEED, estimate

__all__ = ["SEED", "estimate"]

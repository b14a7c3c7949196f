"""The models of Kaire's appendix, for binary items: stan/irt.stan."""

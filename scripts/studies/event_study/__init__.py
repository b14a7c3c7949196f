"""Simulation evidence for event studies with uncertain dates."""

"""Estimators, which turn a model into an `EstimationResult`. All implement `protocol.Estimator`."""

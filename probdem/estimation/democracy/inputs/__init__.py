"""The tables that the model is fitted to and scores, coded from the sources."""

from probdem.estimation.democracy.inputs.assembly import Inputs, build_inputs, list_variables

__all__ = ["Inputs", "build_inputs", "list_variables"]

"""Reads one variable from a sampler's output: CmdStan, ArviZ or a table of draws."""

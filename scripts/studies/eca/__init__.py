"""Simulation and validation studies of elite collective action."""

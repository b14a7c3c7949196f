"""The correction on real variables: its error against a known truth, and its stability."""

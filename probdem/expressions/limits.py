"""Size limits of a formula. Each is well above practical use, and is checked before evaluation."""

MAX_TOKENS = 5000
MAX_DEPTH = 30  # of nested brackets and function calls
MAX_TERMS = 500
MAX_INTERACTION_ORDER = 8  # variables in one term
MAX_DEGREE = 25  # of poly(), and the column count of bs()
MAX_NESTED_DIFFERENCES = 3  # each nested d() doubles the size of the tree
MAX_RANGE_LENGTH = 10_000  # of first:last

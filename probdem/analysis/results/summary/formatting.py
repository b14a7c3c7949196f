"""The number format that all summary text uses."""

# Outside this range, four decimals would hide the value or widen the column.
_MIN_FIXED_POINT, _MAX_FIXED_POINT = 0.001, 1e6


def format_number(value: float) -> str:
    is_fixed_point = _MIN_FIXED_POINT <= abs(value) < _MAX_FIXED_POINT or value == 0
    return f"{value:.4f}" if is_fixed_point else f"{value:.3e}"

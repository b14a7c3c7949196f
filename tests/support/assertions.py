"""Assertions on error and warning codes, so that tests do not depend on message text."""

from contextlib import contextmanager

import pytest

from probdem.errors import AnalysisWarning, ProbdemError


@contextmanager
def assert_raises_code(code, *values):
    """Expect a ProbdemError with `code` whose message names each of `values`."""
    with pytest.raises(ProbdemError) as raised:
        yield raised
    assert raised.value.code == code, str(raised.value)
    for value in values:
        assert str(value) in str(raised.value)


@contextmanager
def assert_warns_code(code, *values):
    """Expect an AnalysisWarning with `code` whose message names each of `values`."""
    with pytest.warns(AnalysisWarning) as records:
        yield records
    messages = [str(r.message) for r in records if getattr(r.message, "code", None) == code]
    assert messages, [str(record.message) for record in records]
    for value in values:
        assert any(str(value) in message for message in messages), messages

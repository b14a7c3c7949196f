import subprocess
import sys

SCRIPT = """
import sys, probdem
assert "pandas" not in sys.modules
print(probdem.countries.convert.__name__, probdem.tables.read_table.__name__)
print(probdem.estimation.sources.__name__, hasattr(probdem, "absent"), hasattr(probdem, "a.b"))
"""


def test_submodules_are_imported_on_first_access():
    output = subprocess.check_output([sys.executable, "-c", SCRIPT], text=True)
    expected = ["convert", "read_table", "probdem.estimation.sources", "False", "False"]
    assert output.split() == expected

import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "scripts" / "examples" / "democratization"


def test_both_languages_reach_the_same_conclusion(sources, tmp_path):
    conclusions = []
    for command, suffix in (([sys.executable], ".py"), (["probdem", "rscript"], ".R")):
        figure = tmp_path / f"figure{suffix}.png"
        output = subprocess.check_output([*command, EXAMPLE.with_suffix(suffix), figure], text=True)
        assert figure.read_bytes().startswith(b"\x89PNG")
        conclusions.append(output.rpartition("\n\n")[2].split())
    assert conclusions[0] == conclusions[1]
    assert "interval," in conclusions[0]

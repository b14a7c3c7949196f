"""Runs the tutorials, and writes what they print and plot back into their pages.

Usage: scripts/run python -m scripts.maintenance.refresh_tutorial [python] [r]

A text block that follows a block of code gets that block's output. A picture shown as
figures/tutorial-NAME is the file NAME that the code saves.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"
RUNNERS = {"python": [sys.executable], "r": ["probdem", "rscript"]}
END = "<end of step>"
PRINT_END = {"python": f'print("{END}", end="")', "r": f'cat("{END}")'}


def refresh_page(page: Path, language: str) -> None:
    step = re.compile(rf"(```{language}\n(.*?)```\n)(\n```text\n.*?```\n)?", re.DOTALL)
    text = page.read_text("utf-8")
    code = "".join(f"{match[2]}{PRINT_END[language]}\n" for match in step.finditer(text))
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "tutorial").write_text(code, "utf-8")
        output = subprocess.check_output(
            [*RUNNERS[language], "tutorial"], cwd=directory, encoding="utf-8"
        )
        for name in re.findall(r"\]\(figures/tutorial-(.+?)\)", text):
            shutil.copy(Path(directory, name), page.parent / "figures" / f"tutorial-{name}")
    outputs = iter(output.split(END))

    def with_output(match: re.Match[str]) -> str:
        lines = "\n".join(line.rstrip() for line in next(outputs).splitlines()).strip("\n")
        return match[1] + (f"\n```text\n{lines}\n```\n" if match[3] else "")

    page.write_text(step.sub(with_output, text), "utf-8")


if __name__ == "__main__":
    for language in sys.argv[1:] or RUNNERS:
        refresh_page(DOCS / f"tutorial-{language}.md", language)

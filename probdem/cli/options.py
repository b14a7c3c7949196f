"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from probdem.estimation.sources import Sources

DEFAULT_ESTIMATES_DIRECTORY = Path("build/estimates")

Estimates = Annotated[Path, typer.Option("--estimates", help="The directory of estimates.")]
SourceOverrides = Annotated[
    list[str] | None,
    typer.Option("--source", metavar="NAME=FILE", help="Your own file for a pinned source."),
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace existing files, even if you wrote them.")
]
Quick = Annotated[
    bool, typer.Option("--quick", help="An approximate fit that cannot be published.")
]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, help="The sampler's seed.")]
Version = Annotated[str | None, typer.Option(help="The release's version; default: the newest.")]
Release = Annotated[
    str | None,
    typer.Option("--release", help="A release's directory, zip or URL; default: the shipped one."),
]


def parse_source_overrides(pairs: list[str] | None) -> Sources:
    from probdem.estimation.sources import Sources

    if malformed := [pair for pair in pairs or [] if "=" not in pair]:
        raise typer.BadParameter(f"--source takes NAME=FILE; got {malformed[0]!r}.")
    return Sources(dict(pair.split("=", 1) for pair in pairs or []))

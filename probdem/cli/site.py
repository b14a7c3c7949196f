"""`probdem site`."""

from pathlib import Path
from typing import Annotated

import typer

from probdem.cli.options import Overwrite, Release, Version

app = typer.Typer()


@app.command("site")
def write_site(
    output: Annotated[Path, typer.Option("--output", "-o", help="The output directory.")],
    overwrite: Overwrite = False,
    version: Version = None,
    release: Release = None,
) -> None:
    """Write the explorer, a static site that works offline and on any static host."""
    from probdem.site import build_site

    index_path = build_site(output, version=version, source=release, overwrite=overwrite)
    print(f"Open {index_path} in a browser.")

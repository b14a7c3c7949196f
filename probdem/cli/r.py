"""`probdem rscript` and `probdem install-r`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


# All arguments after the file, including options, are passed to the script.
@app.command("rscript", context_settings={"allow_interspersed_args": False})
def run_r_script(
    file: Annotated[Path, typer.Argument(metavar="FILE.R", help="The script.")],
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[ARGS]...", help="For its commandArgs().")
    ] = None,
) -> None:
    """Run an R script with probdem's R package attached. Nothing needs installing in R."""
    from probdem.rbridge.launcher import run_script

    run_script(file, arguments or [])


@app.command("install-r")
def install_r_package(
    library: Annotated[
        Path | None, typer.Option(help="The R library; default: that of install.packages().")
    ] = None,
) -> None:
    """Install the R package for RStudio and Rscript, and configure it to use this Python."""
    from probdem.rbridge.installer import install_package

    print("Installing the R package probdem.", flush=True)
    directory = install_package(library)
    print(f"Installed in the library {directory.parent}.")
    if not (directory / "doc").is_dir():
        print("The vignette was omitted: building it requires rmarkdown and pandoc.")
    print(f"It uses {sys.executable}. In R, start with library(probdem).")

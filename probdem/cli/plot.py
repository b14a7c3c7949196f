"""`probdem plot`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from probdem.cli import options

if TYPE_CHECKING:
    from matplotlib.figure import Figure

app = typer.Typer()


def write_figure(figure: Figure, path: Path, overwrite: bool = False) -> None:
    from probdem.plots.files import save_figure

    save_figure(figure, path, overwrite=overwrite)
    typer.echo(f"Wrote {path}", err=True)


@app.command("plot")
def plot_measure(
    measure: str,
    states: Annotated[
        list[str] | None, typer.Argument(help="Default: the average over all states.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Default: MEASURE.png.")
    ] = None,
    system: Annotated[
        str, typer.Option(help="cow, gw, iso3, iso2, vdem, polity or name.")
    ] = "name",
    years: Annotated[tuple[int, int] | None, typer.Option(metavar="FIRST LAST")] = None,
    overwrite: options.Overwrite = False,
    version: options.Version = None,
    release: options.Release = None,
) -> None:
    """Plot a measure over time, with credible bands."""
    from probdem import load, plots

    draws = load(measure, version, release)
    figure = (
        plots.series(draws, states, system=system, years=years)
        if states
        else plots.waves(draws, years=years)
    )
    write_figure(figure, output or Path(f"{measure}.png"), overwrite)

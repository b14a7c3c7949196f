"""`probdem estimate democracy`."""

from typing import Annotated

import typer

from probdem.cli import options

app = typer.Typer()


@app.command("democracy")
def estimate_democracy(
    spec: Annotated[
        str | None, typer.Option(help="A TOML file, or a shipped specification's name.")
    ] = None,
    quick: options.Quick = False,
    seed: options.Seed = 1,
    estimates: options.Estimates = options.DEFAULT_ESTIMATES_DIRECTORY,
    source: options.SourceOverrides = None,
) -> None:
    """Estimate probabilistic democracy: the published measures, or one specification."""
    from probdem.estimation import democracy

    specification = None if spec is None else democracy.specification(spec)
    sources = options.parse_source_overrides(source)
    estimate = democracy.estimate(sources, specification, seed=seed, quick=quick)
    print(f"{estimate.format_summary()}\nSaved in {estimate.save_to_directory(estimates)}")

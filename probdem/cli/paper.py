"""`probdem paper`: each analysis of Bas and Stone, on any specification."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from probdem.cli import options
from probdem.cli.plot import write_figure

if TYPE_CHECKING:
    import pandas as pd

    from probdem.estimation.democracy.inputs import Inputs
    from probdem.estimation.democracy.likelihood import MaximumLikelihood
    from probdem.estimation.democracy.model import Model
    from probdem.estimation.democracy.specs import Specification

app = typer.Typer(help="Run Bas and Stone's analyses, by maximum likelihood.", no_args_is_help=True)

Spec = Annotated[str, typer.Option(help="A TOML file, or a shipped specification's name.")]
Specs = Annotated[list[str], typer.Argument(help="TOML files, or shipped specifications.")]
Csv = Annotated[bool, typer.Option("--csv", help="Print CSV.")]
Repeats = Annotated[int, typer.Option(min=1)]
Output = Annotated[Path, typer.Option("--output", "-o")]


def _build_inputs(specification: Specification, source: list[str] | None) -> Inputs:
    from probdem.estimation import democracy

    return democracy.build_inputs(options.parse_source_overrides(source), specification.elections)


def _build_model(spec: str, source: list[str] | None) -> Model:
    from probdem.estimation import democracy
    from probdem.estimation.report import Report

    specification, report = democracy.specification(spec), Report()
    model = democracy.build_model(specification, _build_inputs(specification, source), report)
    for row in report.to_table("report").rows.itertuples():
        typer.echo(f"{row.count:,} elections dropped: {row.reason}", err=True)
    return model


def _fit_model(spec: str, source: list[str] | None) -> MaximumLikelihood:
    from probdem.estimation import democracy

    return democracy.maximum_likelihood(_build_model(spec, source))


def _print_table(table: pd.DataFrame, csv: bool = False) -> None:
    from probdem.spreadsheets import escape_formulas

    if csv:
        print(escape_formulas(table).to_csv(index=False), end="")
    else:
        print(table.to_string(index=False, float_format="%.3f", na_rep=""), end="\n\n")


@app.command("coefficients")
def print_coefficients(
    spec: Spec = "paper", csv: Csv = False, source: options.SourceOverrides = None
) -> None:
    """Table 1: coefficients and standard errors."""

    fit = _fit_model(spec, source)
    _print_table(fit.coefficients(), csv)
    maxima = fit.format_local_maxima()
    typer.echo(
        f"{len(fit.log_lik):,} elections. Log-likelihood at the maxima found: {maxima}", err=True
    )


@app.command("effects")
def print_effects(
    spec: Spec = "paper", csv: Csv = False, source: options.SourceOverrides = None
) -> None:
    """Table 2: marginal effects with 95% intervals."""
    from probdem.estimation import democracy

    _print_table(democracy.marginal_effects(_fit_model(spec, source)), csv)


@app.command("tests")
def print_strategic_tests(spec: Spec = "paper", source: options.SourceOverrides = None) -> None:
    """Vuong's and Clarke's tests against the non-strategic model, and shares by subgroup."""
    from probdem.estimation import democracy

    result = democracy.strategic_tests(_fit_model(spec, source))
    _print_table(result.tests)
    _print_table(result.subgroups)


@app.command("elections")
def print_elections(
    spec: Spec = "paper", csv: Csv = False, source: options.SourceOverrides = None
) -> None:
    """Each election's probabilities of losing, stepping down, manipulation and deterrence."""
    from probdem.estimation import democracy

    _print_table(democracy.election_estimates(_fit_model(spec, source)), csv)


@app.command("out-of-sample")
def print_out_of_sample(
    spec: Spec = "paper",
    repeats: Repeats = 200,
    year: Annotated[int, typer.Option(help="The first year that is held out.")] = 1990,
    seed: options.Seed = 1,
    source: options.SourceOverrides = None,
) -> None:
    """Repeated 80/20 splits, and the split at a year."""
    import pandas as pd

    from probdem.estimation import democracy

    model = _build_model(spec, source)
    summary, _ = democracy.split_at(model, year, seed=seed)
    _print_table(pd.DataFrame([{"held out from": year} | summary]))
    splits = democracy.random_splits(model, repeats, seed=seed)
    _print_table(splits.quantile([0.05, 0.5, 0.95]).reset_index(names="quantile over splits"))


@app.command("compare")
def compare_specifications(
    specs: Specs, seed: options.Seed = 1, source: options.SourceOverrides = None
) -> None:
    """Rank specifications by the log-likelihood of elections in held-out states."""
    from probdem.estimation import democracy

    candidates = [democracy.specification(spec) for spec in specs]
    inputs = _build_inputs(candidates[0], source)
    ranking = democracy.compare_specifications(candidates, inputs, seed=seed)
    _print_table(ranking.drop(columns="leader"))


@app.command("forecast")
def compare_forecasts(
    specs: Specs, csv: Csv = False, seed: options.Seed = 1, source: options.SourceOverrides = None
) -> None:
    """Rank specifications, with or without a path, by their forecasts of later elections."""
    from probdem.estimation import democracy

    candidates = [democracy.specification(spec) for spec in specs]
    inputs = _build_inputs(candidates[0], source)
    ranking = democracy.compare_forecasts(candidates, inputs, seed=seed)
    _print_table(ranking.drop(columns="leader"), csv)


@app.command("agreement")
def print_agreement(
    measure: Annotated[str, typer.Argument()] = "democracy",
    csv: Csv = False,
    version: options.Version = None,
    release: options.Release = None,
    source: options.SourceOverrides = None,
) -> None:
    """A published measure's correlations with ACLP, Polity, Freedom House and V-Dem."""
    from probdem.catalog import load
    from probdem.estimation import democracy

    draws, sources = load(measure, version, release), options.parse_source_overrides(source)
    _print_table(democracy.agreement_with_indices(draws, sources), csv)


@app.command("anchoring")
def plot_anchoring(
    repeats: Repeats = 100, output: Output = Path("anchoring.png"), seed: options.Seed = 1
) -> None:
    """Figure 2: estimation error by the number of anchoring elections, in simulated data."""
    from probdem import plots
    from probdem.estimation import democracy

    errors = democracy.anchoring(repeats, seed=seed)
    _print_table(errors)
    write_figure(plots.anchoring(errors), output)


@app.command("surface")
def plot_surface(
    spec: Spec = "paper",
    cow: int = 530,
    year: int = 1995,
    x: str = "gdp_pc",
    y: str = "ideal_distance",
    output: Output = Path("surface.png"),
    source: options.SourceOverrides = None,
) -> None:
    """Figure 3: one election's probability of a transfer, over two variables."""
    from probdem import plots
    from probdem.estimation import democracy

    grid = democracy.counterfactual(_fit_model(spec, source), cow, year, x, y)
    write_figure(plots.surface(grid), output)

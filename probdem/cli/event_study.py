"""`probdem event-study`."""

import json
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from probdem.cli import table_options
from probdem.cli.analysis import capture_warnings, print_json_errors, split_names
from probdem.cli.options import Overwrite, Release, Version
from probdem.cli.plot import write_figure

app = typer.Typer()


@app.command("event-study")
def run_event_study(
    data: Annotated[Path, typer.Argument(help="A CSV, Excel, Stata, SPSS, R or Parquet file.")],
    outcome: Annotated[str, typer.Argument(help="A column, or an expression such as log(gdp).")],
    country: Annotated[str, typer.Option(metavar="COLUMN", help="The country codes.")],
    system: Annotated[str, typer.Option(help="cow, gw, iso3, iso2, vdem, polity, name or unit.")],
    measure: Annotated[
        list[str],
        typer.Option(metavar="'NAME KEY=VALUE...'", help="As in `probdem regress`. Repeatable."),
    ],
    year: Annotated[str, typer.Option(metavar="COLUMN", help="The years.")] = "year",
    treatment: Annotated[str, typer.Option(help="The declared 0/1 measure.")] = "treated",
    horizons: Annotated[tuple[int, int], typer.Option(metavar="FIRST LAST")] = (-5, 10),
    reference: Annotated[int, typer.Option(help="The effects are relative to this horizon.")] = -1,
    control: Annotated[
        list[str] | None, typer.Option(help="A column or a term. Repeatable.")
    ] = None,
    weights: Annotated[str | None, typer.Option(metavar="COLUMN")] = None,
    cluster: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Default: the country. Twice for two-way."),
    ] = None,
    subset: Annotated[str | None, typer.Option(help="A condition on the rows.")] = None,
    method: Annotated[str, typer.Option(help="calibrated, composition or mean.")] = "calibrated",
    level: Annotated[float, typer.Option(help="The intervals' confidence level.")] = 0.95,
    plot: Annotated[Path | None, typer.Option(help="A file for the figure.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    overwrite: Overwrite = False,
    version: Version = None,
    release: Release = None,
    text: table_options.Text = None,
    missing: table_options.Missing = None,
    decimal: table_options.Decimal = None,
    encoding: table_options.Encoding = None,
    sheet: table_options.Sheet = None,
    header: table_options.Header = None,
) -> None:
    """Estimate a transition's effects by the years since it, when its date is uncertain.

    \b
    Declare the treatment, as in:
    --measure "treated from=democracy derive_transition=0.5 min_years=4 direction=up"
    """
    from probdem import analysis, plots
    from probdem.analysis.from_file import read_panel
    from probdem.analysis.results.serialization import serialize_fit, serialize_table

    clusters = split_names(cluster)
    with print_json_errors() if as_json else nullcontext(), capture_warnings() as captured:
        panel = read_panel(
            data,
            f"{outcome} ~ {' + '.join([treatment, *(control or [])])}",
            country=[country],
            system=system,
            year=year,
            extra_columns=[*clusters, weights] if weights else clusters,
            version=version,
            source=release,
            text=text,
            declarations=measure,
            subset=subset,
            missing=missing,
            decimal=decimal,
            encoding=encoding,
            sheet=sheet,
            header=header,
        )
        fit = analysis.fit_event_study(
            outcome,
            panel,
            treatment,
            range(horizons[0], horizons[1] + 1),
            controls=control,
            weights=weights,
            cluster=clusters or analysis.BY_COUNTRY,
            subset=subset,
            reference=reference,
            method=method,
        )
        if plot:
            write_figure(plots.event_study(fit, level=level), plot, overwrite)
        if not as_json:
            print(fit.summary(level))
            return
        record, estimated = serialize_fit(fit, level), fit.tidy()["horizon"]
        if (estimated >= 0).any():
            record["average_effect"] = serialize_table(fit.average_effect(level))
        if (estimated < 0).any():
            record["pretrend"] = serialize_table(fit.test_pretrend())
        print(json.dumps(record | {"warnings": captured}, indent=2))

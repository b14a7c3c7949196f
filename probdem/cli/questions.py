"""`probdem compare-years`, `rank-units`, `average-groups` and `transitions`. Each prints CSV."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from probdem.cli import table_options
from probdem.cli.analysis import capture_warnings
from probdem.cli.options import Release, Version

if TYPE_CHECKING:
    import pandas as pd

app = typer.Typer()

Measure = Annotated[str, typer.Argument(help="A measure, as `probdem info` lists them.")]
Level = Annotated[float, typer.Option(help="The probability of the credible intervals.")]


@app.command("compare-years")
def compare_years(
    measure: Measure,
    first: int,
    last: int,
    level: Level = 0.95,
    version: Version = None,
    release: Release = None,
) -> None:
    """Print each unit's change between two years, with its interval and probabilities."""
    from probdem import load

    with capture_warnings():
        _print_csv(load(measure, version, release).compare_years(first, last, level=level))


@app.command("rank-units")
def rank_units(
    measure: Measure,
    year: int,
    top: Annotated[int, typer.Option(help="p_top is for this many highest units.")] = 10,
    level: Level = 0.95,
    version: Version = None,
    release: Release = None,
) -> None:
    """Print each unit's rank in a year, with its interval."""
    from probdem import load

    _print_csv(load(measure, version, release).rank_units(year, top=top, level=level))


@app.command("average-groups")
def average_groups(
    measure: Measure,
    data: Annotated[Path, typer.Argument(help="A table of countries and their groups.")],
    country: Annotated[str, typer.Option(metavar="COLUMN", help="The country codes.")],
    system: Annotated[str, typer.Option(help="cow, gw, iso3, iso2, vdem, polity, name or unit.")],
    group: Annotated[str, typer.Option(metavar="COLUMN", help="The groups.")],
    year: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The years, if a row is a country-year.")
    ] = None,
    weights: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Such as population.")
    ] = None,
    level: Level = 0.95,
    version: Version = None,
    release: Release = None,
    missing: table_options.Missing = None,
    decimal: table_options.Decimal = None,
    encoding: table_options.Encoding = None,
    sheet: table_options.Sheet = None,
    header: table_options.Header = None,
) -> None:
    """Print each group's average in each year, with its interval."""
    import pandas as pd

    from probdem import load
    from probdem.columns import get_column
    from probdem.tables import read_table

    roles = {"code": country, "year": year, "group": group, "weight": weights}
    names = {role: name for role, name in roles.items() if name}
    with capture_warnings():
        table = read_table(
            data,
            used=list(names.values()),
            text=[group, country] if system == "iso2" else [group],
            missing=missing,
            decimal=decimal,
            encoding=encoding,
            sheet=sheet,
            header=header,
        )
        groups = pd.DataFrame({role: get_column(table, name) for role, name in names.items()})
        draws = load(measure, version, release)
        averages = draws.average_groups(groups, "weight" if weights else None, system=system)
        columns = ["unit", "year", "mean", "sd", "conf_low", "conf_high", "n_units"]
        _print_csv(averages.summary(level)[columns].rename(columns={"unit": "group"}))


@app.command("transitions")
def list_transitions(
    measure: Measure,
    threshold: float = 0.5,
    min_years: Annotated[int, typer.Option(help="The length of a lasting spell.")] = 4,
    direction: Annotated[str, typer.Option(help="up or down.")] = "up",
    version: Version = None,
    release: Release = None,
) -> None:
    """Print each unit's probability of a first lasting transition, in the years that have any."""
    from probdem import load

    draws = load(measure, version, release)
    summary = draws.derive_transition(threshold, min_years, direction=direction).summary()
    _print_csv(summary.query("p_transition > 0")[[*draws.keys, "country", "p_transition"]])


def _print_csv(table: pd.DataFrame) -> None:
    from probdem.spreadsheets import escape_formulas

    print(
        escape_formulas(table).to_csv(index=False, float_format="%.6g", lineterminator="\n"), end=""
    )

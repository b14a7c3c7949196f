"""Options of the commands that read a user's table. Each is a keyword of `read_table`."""

from typing import Annotated

import typer

Decimal = Annotated[str | None, typer.Option(help="The file's decimal mark, '.' or ','.")]
Encoding = Annotated[str | None, typer.Option(help="The file's encoding, if it is not UTF-8.")]
Header = Annotated[int | None, typer.Option(min=1, help="The row number of the column names.")]
Missing = Annotated[
    list[str] | None,
    typer.Option(metavar="VALUE", help="An extra missing-value marker, such as -99. Repeatable."),
]
Sheet = Annotated[str | None, typer.Option(help="The workbook's sheet, or the R data frame.")]
Text = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="A categorical column. Repeatable."),
]

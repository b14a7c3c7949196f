"""Measures that are declared with `--measure "NAME key=value ..."`."""

import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from probdem import catalog
from probdem.draws import Draws
from probdem.errors import InputError
from probdem.messages import format_list
from probdem.tables import read_table

_EXAMPLE = '--measure "rights mean=theta_mean sd=theta_sd"'
_READ_TABLE_KEYS = ("missing", "decimal", "encoding", "sheet", "header")
_FILE_KEYS = ("file", "country", "system", "year", *_READ_TABLE_KEYS)
_COMMON_KEYS = (
    "kind",
    "persistence",
    "inputs",
    "input_sources",
    "filtered_mean",
    "date",
    *_FILE_KEYS,
)
_RELEASE_KEYS = ("release", "version")
_SUMMARY_KEYS = ("mean", "sd", "lower", "upper", "level", "scale", "draws", "seed", *_COMMON_KEYS)
_DRAWS_KEYS = ("values", "draw", "error", *_COMMON_KEYS)
# Each operator is a method of Draws, with these keyword arguments.
_OPERATORS = {
    "change": (),
    "moving_average": ("min_years",),
    "period_average": ("start", "min_years"),
    "country_mean": (),
    "stock": (),
    "derive_transition": ("min_years", "direction"),
}
_COLUMN_KEYS = (
    "mean",
    "sd",
    "lower",
    "upper",
    "values",
    "draw",
    "filtered_mean",
    "country",
    "year",
)
_NUMERIC_KEYS = ("level", "persistence", "draws", "seed", "header", "start", "min_years")
# A measure's file may have another format, so it inherits these options only if it needs them.
_OPTION_BY_ERROR_CODE = {"invalid_encoding": "encoding", "ambiguous_value": "decimal"}
_RANGE_FORMATS = {
    "scale": "two numbers, as in 0,1",
    "country_mean": "all, or years as in 1990,2010",
}


@dataclass(frozen=True)
class MeasureDeclaration:
    name: str
    options: dict[str, Any]

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Parse the value of one `--measure`.

        >>> MeasureDeclaration.from_text("rights sd=theta_sd scale=0,1").options
        {'sd': 'theta_sd', 'scale': [0, 1], 'mean': 'rights'}
        """
        name, pairs = _split_declaration(text)
        options = {key: value for key, _, value in (pair.partition("=") for pair in pairs)}
        if len(options) < len(pairs):
            raise InputError(
                f"--measure {name} has a duplicate key.", code="invalid_measure_declaration"
            )
        allowed_keys = _list_allowed_keys(name, options)
        if unknown_keys := [key for key in options if key not in allowed_keys]:
            raise InputError(
                f"--measure {name} cannot take {unknown_keys[0]} here. With its other keys, it "
                f"takes {format_list(allowed_keys, 30)}.",
                code="invalid_measure_declaration",
            )
        if not options.keys() & {"from", "values", "release"}:
            options.setdefault("mean", name)
        return cls(name, {key: _parse_value(name, key, value) for key, value in options.items()})

    @property
    def source(self) -> str | None:
        """The name of the measure that this one is derived from."""
        return self.options.get("from")

    @property
    def columns(self) -> list[str]:
        names = [self.options[key] for key in _COLUMN_KEYS if key in self.options]
        return names + list(self.options.get("inputs", []))

    @property
    def is_in_data(self) -> bool:
        """Whether its columns are in the main data file."""
        return not self.options.keys() & {"from", "file", "release"}

    def derive_measure(self, source: Draws) -> Draws:
        (operator,) = self.options.keys() & _OPERATORS
        keywords = {key: self.options[key] for key in self.options.keys() & _OPERATORS[operator]}
        method: Callable[..., Draws] = getattr(source, operator)
        return method(*self.options[operator], name=self.name, **keywords)

    def read_measure(
        self,
        data: pd.DataFrame,
        country: list[str],
        system: str,
        year: str,
        data_options: Mapping[str, Any] | None = None,
    ) -> Draws:
        """The arguments are defaults for the declaration's own keys.

        `data_options` holds the keywords of `read_table` that `data` was read with.
        """
        if "release" in self.options:
            return catalog.load(self.name, self.options.get("version"), self.options["release"])
        if len(country) > 1 and "country" not in self.options:
            raise InputError(
                f"For dyads, {self.name} must come from a table of country-years: add its file= "
                "and country= to --measure.",
                code="invalid_measure_declaration",
            )
        options: dict[str, Any] = {"country": country[0], "system": system, "year": year}
        options |= self.options
        table_options = {key: options.pop(key) for key in _READ_TABLE_KEYS if key in options}
        if "file" in options:
            used = [*self.columns, options["country"], options["year"]]
            text = [options["country"]] if options["system"] == "iso2" else []
            table_options |= {"used": used, "text": text}
            data = self._read_file(options.pop("file"), table_options, data_options or {})
        elif table_options:
            raise InputError(
                f"In --measure, {format_list(table_options)} requires file=.",
                code="invalid_measure_declaration",
            )
        if "values" in options:
            return Draws.from_table(self.name, data, **options)
        return Draws.from_summary(self.name, data, **options)

    def _read_file(
        self, path: str, options: dict[str, Any], inherited: Mapping[str, Any]
    ) -> pd.DataFrame:
        """Read with the declaration's `options`, and those `inherited` from the data file."""
        try:
            return read_table(path, **{"missing": inherited.get("missing")} | options)
        except InputError as error:
            key = _OPTION_BY_ERROR_CODE.get(error.code)
            if key and key not in options and inherited.get(key):
                return self._read_file(path, options | {key: inherited[key]}, inherited)
            if not (keys := [key for key in _READ_TABLE_KEYS if f"--{key}" in str(error)]):
                raise
            raise InputError(
                f"{error} For this file alone, add {keys[0]}= to --measure {self.name}.",
                code=error.code,
            ) from None


def _split_declaration(text: str) -> tuple[str, list[str]]:
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split = True
    lexer.commenters = lexer.escape = ""  # a path may contain # or a backslash
    try:
        name, *pairs = lexer
    except ValueError:  # empty text, or an unclosed quote
        name, pairs = "", []
    if not name.isidentifier() or not pairs or not all("=" in pair[1:] for pair in pairs):
        raise InputError(
            "--measure takes a name and then key=value pairs, all within one pair of quotes, as "
            f"in {_EXAMPLE}; got {text!r}.",
            code="invalid_measure_declaration",
        )
    return name, pairs


def _list_allowed_keys(name: str, options: dict[str, str]) -> tuple[str, ...]:
    if "release" in options:
        return _RELEASE_KEYS
    operators = [key for key in options if key in _OPERATORS]
    if not operators and "from" not in options:
        return _DRAWS_KEYS if "values" in options else _SUMMARY_KEYS
    if len(operators) != 1 or "from" not in options:
        raise InputError(
            f"To derive {name}, specify from= and one of {format_list(_OPERATORS)}, as in "
            f'--measure "{name} from=eca moving_average=5".',
            code="invalid_measure_declaration",
        )
    return ("from", *operators, *_OPERATORS[operators[0]])


def _parse_value(name: str, key: str, text: str) -> Any:
    """An operator's value is the list of its positional arguments."""
    if key in ("inputs", "missing"):
        return text.split(",")
    if key == "input_sources":
        if not all(pair.count(":") == 1 for pair in text.split(",")):
            raise InputError(
                f"In --measure {name}, input_sources takes input:source pairs, as in "
                f"a:vdem,b:gwf; got {text!r}.",
                code="invalid_measure_declaration",
            )
        return dict(pair.split(":") for pair in text.split(","))
    if key == "country_mean" and text == "all":
        return []
    try:
        if key in _RANGE_FORMATS:
            lower, upper = (_parse_number(bound) if bound else None for bound in text.split(","))
            return [lower, upper]
        if key in _OPERATORS:
            return [_parse_number(text)]
        return _parse_number(text) if key in _NUMERIC_KEYS else text
    except ValueError:
        expected = _RANGE_FORMATS.get(key, "a number")
        raise InputError(
            f"In --measure {name}, {key} takes {expected}; got {text!r}.",
            code="invalid_measure_declaration",
        ) from None


def _parse_number(text: str) -> float:
    return int(text) if float(text).is_integer() and "." not in text else float(text)

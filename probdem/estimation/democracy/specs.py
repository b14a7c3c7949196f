"""A model specification: formulas, sample, anchors and priors, from Python or a TOML file."""

import hashlib
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pandas as pd
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    StrictInt,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from probdem.errors import InputError
from probdem.estimation.democracy import user_data
from probdem.estimation.democracy.formulas import collapse_whitespace, parse_formula
from probdem.estimation.democracy.inputs.nelda import WARNINGS

EQUATIONS = ("voter_manipulation", "voter_step_down", "leader")
ANCHOR_SETS = ("paper", "nelda", "dpi", "vdem")
MAX_DRAWS = 4000
_SHIPPED_DIRECTORY = Path(__file__).with_name("specifications")


def _build_validator(predicate: Callable[[Any], bool]) -> AfterValidator:
    def validate_value(value: Any) -> Any:
        if not predicate(value):
            raise ValueError  # `_convert_validation_error` supplies the message
        return value

    return AfterValidator(validate_value)


_Positive = Annotated[float, Field(strict=True, gt=0, lt=1e6)]
_Formula = Annotated[str, Field(description='a sum of terms, such as "military + log(gdp_pc)"')]
_Flag = Annotated[StrictBool, Field(description="true or false")]
_OptionalFlag = Annotated[StrictBool | None, Field(description="true or false")]
_Table = Annotated[pd.DataFrame | None, Field(description="a table", repr=False)]
_Name = Annotated[
    str,
    _build_validator(lambda name: name.isidentifier() and name.islower()),
    Field(description="lower-case letters, digits and underscores"),
]
_Years = Annotated[
    tuple[StrictInt, StrictInt],
    _build_validator(lambda years: years[0] <= years[1]),
    Field(description="a first and a last year, such as [1945, 2008]"),
]
_Anchors = Annotated[
    tuple[Literal["paper", "nelda", "dpi", "vdem"], ...],
    Field(description=f"a list of any of {', '.join(ANCHOR_SETS)}"),
]
_Priors = Annotated[
    _Positive
    | Annotated[dict[str, _Positive], _build_validator(lambda sd: set(sd) == set(EQUATIONS))],
    Field(description=f"a positive number, or a table with one for each of {', '.join(EQUATIONS)}"),
]
_Warnings = Annotated[
    tuple[str, ...],
    _build_validator(lambda names: len(set(names) & set(WARNINGS)) == len(names)),
    Field(description=f"a list of any of {', '.join(WARNINGS)}, each once"),
]


class Specification(BaseModel):
    """The three utilities' formulas, and what they are fitted to.

    `sample` is the first and last year of the elections fitted, and `require` names variables
    that must be observed, not imputed, for an election. `anchors` names the sets of elections whose
    fair win or manipulation counts as known. `prior_sd` is the sd of the normal prior on each
    coefficient of a standardized term: one number, or one per equation. `covariates` (cow, year
    and variables) and `elections` (cow, date, outcome) are supplied by the user.

    `path` adds a persistent path for each state to the leader's utility, and `warnings` names the
    indicators of misconduct that measure it. `path_prior_scale` multiplies the prior sds of both.
    `vdem` adds V-Dem's ratings of conduct as a second measurement; by default, if there are
    `warnings`. `detection` estimates how often a manipulation becomes known; by default, if there
    is a `path`. Without it the likelihood is the paper's.

    With `relative_manipulation`, `voter_manipulation` is the difference from `voter_step_down`.
    With `voter_path`, the path, if there is one, also shifts the voter's utilities.
    `caretakers` = false omits the elections that a transitional government held.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", arbitrary_types_allowed=True)

    name: _Name
    voter_manipulation: _Formula
    voter_step_down: _Formula
    leader: _Formula
    sample: _Years = (1945, 2015)
    require: tuple[str, ...] = Field((), description="a list of variables")
    anchors: _Anchors = ("paper", "nelda")
    prior_sd: _Priors = 2.5
    strategic: _Flag = True
    draws: StrictInt = Field(
        1000, ge=100, le=MAX_DRAWS, description=f"a whole number from 100 to {MAX_DRAWS}"
    )
    covariates: _Table = None
    elections: _Table = None
    path: _Flag = False
    warnings: _Warnings = ()
    path_prior_scale: _Positive = Field(1.0, description="a positive number")
    vdem: _OptionalFlag = None
    detection: _OptionalFlag = None
    relative_manipulation: _Flag = False
    voter_path: _Flag = False
    caretakers: _Flag = True

    def __init__(self, /, *positional_values: Any, **fields: Any) -> None:
        fields = dict(zip(Specification.model_fields, positional_values, strict=False)) | fields
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise _convert_validation_error(error, fields) from None
        if (self.warnings or self.vdem) and not self.path:
            raise InputError(
                "warnings and vdem measure a state's path. Set path = true, or warnings = [] and "
                "vdem = false.",
                code="conflicting_arguments",
            )

    @field_validator(*EQUATIONS)
    @classmethod
    def _validate_formula(cls, text: str, info: ValidationInfo) -> str:
        parse_formula(text, str(info.field_name))
        return text

    @field_validator("covariates")
    @classmethod
    def _validate_covariates(cls, table: pd.DataFrame | None) -> pd.DataFrame | None:
        return None if table is None else user_data.validate_covariates(table)

    @field_validator("elections")
    @classmethod
    def _validate_elections(cls, table: pd.DataFrame | None) -> pd.DataFrame | None:
        return None if table is None else user_data.validate_elections(table)

    @property
    def uses_vdem(self) -> bool:
        return bool(self.warnings) if self.vdem is None else self.vdem

    @property
    def uses_detection(self) -> bool:
        return self.path if self.detection is None else self.detection

    def get_prior_sd(self, equation: str) -> float:
        return self.prior_sd[equation] if isinstance(self.prior_sd, dict) else self.prior_sd

    def replace(self, **changes: Any) -> Self:
        """Return a validated copy with the fields in `changes` replaced."""
        return type(self)(**vars(self) | changes)

    def to_json(self) -> dict[str, Any]:
        """Return the fields for provenance, with a checksum in place of each table."""
        fields = vars(self).items()
        return {key: _serialize_field(value) for key, value in fields if value is not None}


def _serialize_field(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        text = value.to_csv(index=False, lineterminator="\n")
        return {"rows": len(value), "sha256": hashlib.sha256(text.encode()).hexdigest()}
    return collapse_whitespace(value) if isinstance(value, str) else value


def _convert_validation_error(error: ValidationError, fields: dict[str, Any]) -> InputError:
    """Report one of pydantic's errors. An unknown key comes first, as it may cause the others."""
    details, model_fields = error.errors(), Specification.model_fields
    unknown_keys, missing_keys = (
        [str(detail["loc"][0]) for detail in details if detail["type"] == error_type]
        for error_type in ("extra_forbidden", "missing")
    )
    if unknown_keys:
        return InputError(
            f"The specification has the unknown key {unknown_keys[0]!r}. "
            f"Valid keys: based_on, {', '.join(model_fields)}.",
            code="unknown_key",
        )
    # pydantic also reports a missing element of a tuple, under the tuple's key.
    if missing_keys := [key for key in missing_keys if key not in fields]:
        return InputError(
            f'The specification lacks {", ".join(missing_keys)}. With based_on = "paper", only '
            "name is required.",
            code="missing_argument",
        )
    if isinstance(cause := details[0].get("ctx", {}).get("error"), InputError):
        return cause
    key = str(details[0]["loc"][0])
    return InputError(
        f"A specification's {key} must be {model_fields[key].description}; got {fields[key]!r}.",
        code="invalid_argument",
    )


def require_unique_names(names: list[str]) -> None:
    """Raise unless the specifications of a comparison have distinct `names`."""
    if duplicates := [name for name in names if names.count(name) > 1]:
        raise InputError(
            f"More than one specification is named {duplicates[0]}. Give each a unique name.",
            code="conflicting_arguments",
        )


def list_shipped_names() -> list[str]:
    return sorted(path.stem for path in _SHIPPED_DIRECTORY.glob("*.toml"))


def specification(name_or_file: str | Path) -> Specification:
    """Load a shipped specification by name, or the one in a TOML file."""
    fields = _read_fields(name_or_file)
    try:
        return Specification(**fields)
    except InputError as error:
        raise InputError(f"{name_or_file}: {error}", code=error.code) from error


def _read_fields(name_or_file: str | Path) -> dict[str, Any]:
    shipped_names = list_shipped_names()
    is_shipped = name_or_file in shipped_names
    path = _SHIPPED_DIRECTORY / f"{name_or_file}.toml" if is_shipped else Path(name_or_file)
    if not path.is_file():
        raise InputError(
            f"{name_or_file} is neither a file nor one of {', '.join(shipped_names)}.",
            code="file_not_found",
        )
    try:
        fields = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}", code="unreadable_file") from error
    for key in ("covariates", "elections"):
        if key in fields:
            fields[key] = user_data.read_user_table(fields[key], key, path.parent)
    if (base_name := fields.pop("based_on", None)) is None:
        return fields
    if base_name not in shipped_names:
        raise InputError(
            f"based_on must be one of {', '.join(shipped_names)}; got {base_name!r}.",
            code="invalid_argument",
        )
    # `name` is not inherited, so that a variant's scores cannot be mistaken for its base's.
    return {key: value for key, value in _read_fields(base_name).items() if key != "name"} | fields

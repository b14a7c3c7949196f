"""Types of the metadata that a measure carries with its draws."""

from dataclasses import dataclass
from typing import Literal

type ErrorKind = Literal["row", "shared"]
ERROR_KINDS = {
    "row": "each row is measured by its own items",
    "shared": "rows are predictions from a few shared parameters",
}


@dataclass(frozen=True)
class Origin:
    """The release that draws were loaded from."""

    version: str
    sha256: str  # checksum of the Parquet file of draws
    citation: str
    package: str = "probdem"

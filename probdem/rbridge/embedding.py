"""Conversion between bytes and the raw vectors of an R that rpy2 embeds."""

from typing import Any

from probdem.errors import import_extra

rinterface = import_extra("rpy2.rinterface", "r")
openrlib = rinterface.openrlib


def to_raw_vector(data: bytearray) -> Any:
    return rinterface.ByteSexpVector.from_memoryview(memoryview(data))


def from_raw_vector(vector: Any) -> bytes:
    return bytes(openrlib.ffi.buffer(openrlib.RAW(vector.__sexp__._cdata), len(vector)))

"""Handles the R package's requests. `handle_request` is the entry point of both transports."""

import traceback
import warnings
from typing import Any

from probdem.errors import AnalysisWarning, ProbdemError
from probdem.messages import use_frontend
from probdem.rbridge import objects, operations, wire
from probdem.rbridge.model_function import Callback, request_callback
from probdem.version import __version__

_LIBRARY_CODE = "library_warning"  # for a warning that probdem did not issue


def handle_request(request: Any, callback: Callback | None = None) -> bytearray:
    """Return the encoded response. Errors and interrupts are responses, which R signals."""
    response: wire.Message
    with (
        warnings.catch_warnings(record=True) as records,
        use_frontend("r"),
        request_callback.set(callback),
    ):
        warnings.simplefilter("always", AnalysisWarning)
        try:
            response = {"value": _run_operation(wire.decode_message(request))}
        except KeyboardInterrupt:
            response = {"interrupted": True}
        except Exception as error:
            response = {"error": _pack_error(error)}
    response["warnings"] = _pack_warnings(records)
    return wire.encode_message(response)


def _run_operation(request: wire.Message) -> Any:
    if request["version"] != __version__:
        raise ProbdemError(
            f"The R package is version {request['version']}, but its Python has probdem "
            f"{__version__}. Run `probdem install-r` in a terminal, and restart R.",
            code="version_mismatch",
        )
    objects.release_objects(live_tokens=request["tokens"])
    return operations.OPERATIONS[request["operation"]](**request["arguments"])


def _pack_error(error: Exception) -> wire.Message:
    """R signals the error with the class probdem_<kind>_error."""
    if isinstance(error, ProbdemError):
        kind = type(error).__name__.removesuffix("Error").lower()
        return dict(message=str(error), code=error.code, kind=kind)
    if isinstance(error, FileNotFoundError):
        return dict(message=str(error), code="file_not_found", kind="file")
    if isinstance(error, OSError):
        return dict(message=str(error), code="system_error", kind="file")
    return dict(
        message=f"probdem failed unexpectedly ({type(error).__name__}: {error}).",
        code="internal_error",
        kind="internal",
        traceback="".join(traceback.format_exception(error)),
    )


def _pack_warnings(records: list[warnings.WarningMessage]) -> list[wire.Message]:
    """Return the distinct user warnings, including those of other libraries."""
    codes_by_message = {
        str(warning): warning.code if isinstance(warning, AnalysisWarning) else _LIBRARY_CODE
        for warning in (record.message for record in records)
        if isinstance(warning, UserWarning)
    }
    return [{"message": message, "code": code} for message, code in codes_by_message.items()]

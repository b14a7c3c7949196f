"""Runs an R script in an R that rpy2 embeds, with the R package attached.

R's main loop reads the script, so its arguments, output, errors and exit status are as in Rscript.
"""

import ctypes
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

from probdem.errors import InputError, ProbdemError, import_extra
from probdem.rbridge import installer

# The `signal` module cannot save or restore a handler that was installed from C, as R's is.
_set_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)(
    ("PyOS_setsig", ctypes.pythonapi)
)
_get_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))

_STARTUP_FUNCTION = """function(library, transport) {
  .libPaths(c(.libPaths(), library))
  library("probdem", lib.loc = library, warn.conflicts = FALSE)
  probdem:::set_transport(transport)
  options(interrupt = function() {
    message("probdem: interrupted.")
    quit(status = 130, runLast = FALSE)
  })
}"""


def run_script(file: Path, arguments: list[str]) -> NoReturn:
    """Replace this process with one that runs the R script `file`."""
    if os.name == "nt":
        raise ProbdemError(
            "On Windows, run `probdem install-r` once and then use Rscript.",
            code="unsupported_platform",
        )
    if not file.is_file():
        raise InputError(f"The R script {file} does not exist.", code="file_not_found")
    content = file.read_bytes()
    if b"\r" in content and b"\n" not in content:  # R would parse the file as a single line
        raise InputError(
            f"{file} has CR line endings, which R cannot parse. Save it with LF.",
            code="unreadable_file",
        )
    program = installer.find_program("R")
    import_extra("rpy2", "r")
    library = installer.ensure_private_library()
    # `R CMD` sets the environment variables that an embedded R requires.
    command = [sys.executable, "-P", "-m", __name__, str(library), str(file), *arguments]
    os.execv(program, [program, "CMD", *command])


@contextmanager
def _use_interrupt_handler(handler: int | None) -> Iterator[None]:
    """Install the running language's SIGINT handler; Ctrl-C stops only that language."""
    previous_handler = _set_handler(signal.SIGINT, handler)
    try:
        yield
    finally:
        _set_handler(signal.SIGINT, previous_handler)


@contextmanager
def _set_environment(**variables: str) -> Iterator[None]:
    previous_values = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in previous_values.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


def main(library: str, file: str, *arguments: str) -> None:
    # rpy2 queries R subprocesses for their environment; they must not run the user's profile.
    no_profile = {"R_PROFILE_USER": os.devnull}
    with _set_environment(**no_profile):
        from probdem.rbridge.embedding import from_raw_vector, openrlib, rinterface, to_raw_vector

    command = ["R", "--no-echo", "--no-restore", f"--file={file}"]
    command += ["--args", *arguments] if arguments else []
    argv = [openrlib.ffi.new("char[]", os.fsencode(argument)) for argument in command]
    openrlib.rlib.Rf_initialize_R(len(argv), argv)
    openrlib.rlib.setup_Rmainloop()
    r_handler = _get_handler(signal.SIGINT)
    with _set_environment(**no_profile, R_SESSION_INITIALIZED=f"PID={os.getpid()}"):
        rinterface.initr()
    python_handler = _set_handler(signal.SIGINT, r_handler)

    def dispatch_request(request: Any, r_callback: Any) -> Any:
        def call_r(model_request: bytearray) -> bytes:
            with _use_interrupt_handler(r_handler):
                return from_raw_vector(r_callback(to_raw_vector(model_request)))

        from probdem.rbridge.service import handle_request  # loads pandas, so only on first use

        callback = None if r_callback is None else call_r
        return to_raw_vector(handle_request(from_raw_vector(request), callback))

    @rinterface.rternalize
    def call_python(request: Any, r_callback: Any = None) -> Any:
        try:
            with _use_interrupt_handler(python_handler):
                return dispatch_request(request, r_callback)
        except KeyboardInterrupt:  # raised outside handle_request, such as during its import
            return rinterface.BoolSexpVector([False])

    rinterface.evalr(_STARTUP_FUNCTION)(library, call_python)
    openrlib.rlib.run_Rmainloop()


if __name__ == "__main__":
    main(*sys.argv[1:])

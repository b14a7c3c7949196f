"""Start-up, errors and interrupts of R sessions."""

import signal
import subprocess
import sys
import threading
import time

from assertions import assert_raises_code

from probdem.rbridge.launcher import run_script

PANEL = """
library(probdem)
set.seed(1)
data <- data.frame(expand.grid(cow = c(2, 20, 40:42), year = 1951:2010), y = rnorm(300) > 0)
draws <- pd_draws("score", data[1:2], matrix(rnorm(3000), 300), error = "row")
panel <- pd_attach(data, draws, country = "cow", system = "cow")
signal_ready <- function() {
  cat("ready\\n")
  flush(stdout())
}
"""


def test_arguments_streams_and_exit_status_match_rscript(rpy2_launcher):
    arguments = ["two words", "--help", "-e", "--", "", "Côte d'Ivoire", "$HOME"]
    code = """
        writeLines(c(commandArgs(TRUE), grep("^--file=", commandArgs(), value = TRUE)))
        readLines(file("stdin"))
        message("aside")
        c(interactive(), is.function(pd_load), requireNamespace("probdem"))
        quit(status = 7)
    """
    process = rpy2_launcher.run_script(code, *arguments, stdin="piped\n")
    output_lines = [*arguments, "--file=my script.R", '[1] "piped"', "[1] FALSE  TRUE  TRUE"]
    assert process.stdout.splitlines() == output_lines
    assert (process.stderr, process.returncode) == ("aside\n", 7)


def test_missing_r_package_stops_the_script(rpy2_launcher):
    process = rpy2_launcher.run_script("library(absent.package)\ncat('continued')")
    assert (process.returncode, process.stdout) == (1, "")
    assert "absent.package" in process.stderr


def test_model_error_is_printed_without_a_traceback(launcher):
    process = launcher.run_script(
        PANEL + 'pd_fit(panel, \\(d) stop("test failure"), method = "composition")'
    )
    assert process.returncode == 1
    message, *other_lines = process.stderr.splitlines()
    assert "draw 1" in message
    assert "test failure" in message
    assert other_lines == ["Execution halted"]


def test_sigint_interrupts_r_python_and_callbacks_without_ending_the_session(launcher):
    code = """
        catch_interrupt <- \\(code) tryCatch(code, interrupt = \\(condition) cat("caught\\n"))
        loop_forever <- function(d) {
          signal_ready()
          repeat sqrt(2)
        }
        catch_interrupt(pd_fit(panel, loop_forever, method = "mean"))
        large <- pd_draws("score", data[1:2], matrix(rnorm(3e6), 300), error = "row")
        large <- pd_attach(data[rep(1:300, 200), ], large, country = "cow", system = "cow")
        catch_interrupt({
          signal_ready()
          pd_regress(y ~ score | cow + year, large, family = "probit", method = "composition")
        })
        catch_interrupt(loop_forever())
        cat(nobs(pd_regress(y ~ score, panel, vcov = "iid", method = "mean")), "\\n")
        pd_fit(panel, loop_forever, method = "mean")
        cat("continued")
    """
    process = launcher.start_script(PANEL + code)
    output_lines, timeout = [], threading.Timer(180, process.kill)
    timeout.start()
    try:
        for line in process.stdout:
            output_lines.append(line.strip())
            if line == "ready\n":
                time.sleep(0.5)  # so that the second interrupt arrives while Python is running
                process.send_signal(signal.SIGINT)
        errors, status = process.stderr.read(), process.wait()
    finally:
        timeout.cancel()
        process.kill()
    assert output_lines == [*["ready", "caught"] * 3, "300", "ready"], errors
    assert errors.startswith("probdem: interrupted.")
    assert "Traceback" not in errors
    assert status == (1 if launcher.command == ["Rscript"] else 130)


def test_python_without_probdem_is_a_setup_error(reticulate_launcher, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    python = str(tmp_path / "bare" / "bin" / "python")
    code = 'withCallingHandlers(probdem::pd_load("democracy"), probdem_error = \\(e) cat(e$code))'
    process = reticulate_launcher.run_script(code, PROBDEM_PYTHON=python)
    assert (process.returncode, process.stdout) == (1, "unusable_python")
    assert python in process.stderr
    assert "ModuleNotFoundError" in process.stderr
    assert "probdem install-r" in process.stderr


def test_installed_package_records_its_python_and_has_a_vignette(library, reticulate_launcher):
    assert (library / "probdem" / "doc" / "probdem.html").is_file()
    assert (library / "probdem" / "python.txt").read_text().strip() == sys.executable
    process = reticulate_launcher.run_script(
        'Sys.setenv(PATH = "/usr/bin:/bin"); cat(probdem:::find_python())'
    )
    assert process.stdout == sys.executable


def test_unreadable_script_or_missing_r_is_rejected(tmp_path, monkeypatch):
    with assert_raises_code("file_not_found", "absent.R"):
        run_script(tmp_path / "absent.R", [])
    (tmp_path / "mac.R").write_bytes(b"# a comment\rprint(1)\r")
    with assert_raises_code("unreadable_file", "mac.R", "CR"):
        run_script(tmp_path / "mac.R", [])
    (tmp_path / "empty.R").touch()
    monkeypatch.delenv("R_HOME", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    with assert_raises_code("r_not_found", "PATH"):
        run_script(tmp_path / "empty.R", [])

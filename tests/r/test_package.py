import os
import subprocess
import sys

from probdem.rbridge.installer import SOURCE_DIRECTORY


def test_r_cmd_check_is_clean(tmp_path):
    """Runs the examples and the testthat tests through reticulate."""
    # Without this, the check queries the repositories for the package's dependencies.
    (tmp_path / "profile.R").write_text("options(repos = character())\n")
    variables = {"PROBDEM_PYTHON": sys.executable, "R_PROFILE_USER": str(tmp_path / "profile.R")}
    # JIT compilation costs these short tests more than it saves.
    variables["R_ENABLE_JIT"] = "0"

    def run_r_cmd(*arguments):
        process = subprocess.run(
            ["R", "CMD", *arguments],
            cwd=tmp_path,
            env=os.environ | variables,
            capture_output=True,
            text=True,
        )
        failures = "".join(file.read_text() for file in tmp_path.glob("*/tests/*.fail"))
        assert process.returncode == 0, process.stdout + process.stderr + failures
        return process.stdout

    # The vignette is built by `probdem install-r`, in test_sessions.py.
    run_r_cmd("build", "--no-build-vignettes", SOURCE_DIRECTORY)
    (archive,) = tmp_path.glob("probdem_*.tar.gz")
    flags = ["--no-manual", "--ignore-vignettes", "--install-args=--no-byte-compile"]
    report = run_r_cmd("check", *flags, archive)
    assert "Status: OK" in report, report
    test_output = (tmp_path / "probdem.Rcheck" / "tests" / "testthat.Rout").read_text()
    assert "[ FAIL 0 | WARN 0 | SKIP 0 |" in test_output

import errno
import signal
import subprocess
import sys

import pytest
from assertions import assert_raises_code
from matplotlib.figure import Figure
from typer.testing import CliRunner

from probdem import file_output
from probdem.cli import app
from probdem.plots.files import save_figure
from probdem.rbridge import installer

pytestmark = pytest.mark.usefixtures("cache_directory")
SLOW_WRITER = """
import pathlib, sys, time
from probdem import file_output
with file_output.stage_file(pathlib.Path(sys.argv[1])) as file:
    file.write_text("partial")
    print(flush=True)
    time.sleep(60)
"""


@pytest.fixture
def output_directory(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def write_file(path, text, **options):
    with file_output.stage_file(path, **options) as file:
        file.write_text(text)


def list_names(output_directory):
    return sorted(path.name for path in output_directory.iterdir())


def test_only_unmodified_recorded_file_is_replaced(output_directory):
    write_file(output_directory / "a", "first", record_checksum=True)
    write_file(output_directory / "a", "second", record_checksum=True)
    (output_directory / "a").write_text("edited")
    with assert_raises_code("file_exists", output_directory / "a"):
        write_file(output_directory / "a", "third")
    assert ((output_directory / "a").read_text(), list_names(output_directory)) == ("edited", ["a"])
    write_file(output_directory / "a", "third", overwrite=True)
    assert (output_directory / "a").read_text() == "third"


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_staging_directory_is_removed_only_after_writer_exits(output_directory, signal_number):
    command = [sys.executable, "-c", SLOW_WRITER, output_directory / "a"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        write_file(output_directory / "b", "text")
        assert [file.read_text() for file in output_directory.glob(".*/new/a")] == ["partial"]
        writer.send_signal(signal_number)
    if signal_number == signal.SIGKILL:
        write_file(output_directory / "b", "text")
    assert list_names(output_directory) == ["b"]


def test_managed_files_cannot_escape_directory(output_directory):
    (output_directory / "user_file").write_text("user_file")
    (output_directory / "inner").mkdir()
    with file_output.stage_directory_update(
        output_directory / "inner", index_file="i", managed_files=["../user_file"]
    ) as staged:
        (staged / "i").touch()
    assert list_names(output_directory) == ["inner", "user_file"]


def test_plot_replaces_only_unmodified_output(output_directory):
    def run_plot(*arguments):
        return CliRunner().invoke(
            app, ["plot", "eca", *arguments, "-o", str(output_directory / "a.svg")]
        )

    assert run_plot("Cuba").exit_code == run_plot("China").exit_code == 0
    (output_directory / "a.svg").write_text("user_file")
    assert run_plot("Cuba").exception.code == "file_exists"
    assert (output_directory / "a.svg").read_text() == "user_file"
    assert run_plot("Cuba", "--overwrite").exit_code == 0


def test_failed_write_preserves_previous_file(output_directory, monkeypatch):
    def simulate_full_disk(self, path, **options):
        path.write_text("partial")
        raise OSError(errno.ENOSPC, "No space left on device")

    save_figure(Figure(), output_directory / "a.png")
    before = (output_directory / "a.png").read_bytes()
    monkeypatch.setattr(Figure, "savefig", simulate_full_disk)
    with assert_raises_code("write_failed", "a.png", "No space left on device"):
        save_figure(Figure(), output_directory / "a.png")
    assert ((output_directory / "a.png").read_bytes(), list_names(output_directory)) == (
        before,
        ["a.png"],
    )


def test_r_installer_preserves_unrelated_directory(output_directory):
    (output_directory / "probdem").mkdir()
    (output_directory / "probdem" / "thesis.tex").write_text("user_file")
    with assert_raises_code("file_exists"):
        installer.install_package(output_directory)
    assert list_names(output_directory / "probdem") == ["thesis.tex"]

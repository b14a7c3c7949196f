"""Writes figures to files."""

from pathlib import Path

from matplotlib.figure import Figure

from probdem.errors import InputError
from probdem.file_output import stage_file


def save_figure(figure: Figure, path: Path, *, overwrite: bool = False) -> None:
    """Write `figure`. Without `overwrite`, only an unmodified figure from probdem is replaced."""
    formats = figure.canvas.get_supported_filetypes()
    if path.suffix.lower().lstrip(".") not in formats:
        raise InputError(
            f"{path} must end in one of {', '.join(formats)}.", code="unsupported_format"
        )
    with stage_file(path, overwrite=overwrite, record_checksum=True) as staged_path:
        figure.savefig(staged_path, dpi=150)

"""Writes a release as one zip, for a replication archive or a data repository."""

import zipfile
from pathlib import Path

from probdem import file_output
from probdem.catalog import Release, descriptor
from probdem.catalog.citation import list_references
from probdem.catalog.verification import is_excluded_from_wheel, verify_release
from probdem.errors import ReleaseError


def archive_release(release: Release, path: str | Path) -> Path:
    """Verify `release` and zip it with its citations. `load(source=path)` reads the zip."""
    path = Path(path)
    if path.exists():
        raise ReleaseError(f"{path} exists; choose another name.", code="file_exists")
    if any(is_excluded_from_wheel(release, name) for name in release.resources):
        raise ReleaseError(
            "An installed probdem lacks the csv.gz draws, so its archive would be incomplete. Run "
            "this in a clone, or pass the release's directory or URL with --release.",
            code="file_not_found",
        )
    verify_release(release)
    references = list_references(release.descriptor)
    contents = {
        descriptor.FILE_NAME: (release.directory / descriptor.FILE_NAME).read_bytes(),
        "CITATION.txt": "".join(f"{reference.text}\n" for reference in references).encode(),
        "CITATION.bib": "".join(f"{reference.to_bibtex()}\n" for reference in references).encode(),
    }
    for name, resource in release.resources.items():
        contents[resource["path"]] = release.read_bytes(name)
    with file_output.stage_file(path) as staged_path, zipfile.ZipFile(staged_path, "w") as archive:
        for file_name, content in contents.items():
            member = zipfile.ZipInfo(file_name)  # its fixed timestamp makes the zip reproducible
            member.external_attr = 0o644 << 16  # Unix permissions
            is_compressed = file_name.endswith((".gz", ".parquet"))
            compression = zipfile.ZIP_STORED if is_compressed else zipfile.ZIP_DEFLATED
            archive.writestr(member, content, compression)
    return path

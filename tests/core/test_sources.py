import dataclasses
import hashlib
import re
import sys
from pathlib import Path

import pandas as pd
import pytest
from assertions import assert_raises_code

from probdem.estimation import environment
from probdem.estimation.sources import Sources, load_registry, require_unique
from probdem.estimation.sources.pinned_files import READERS

CONTENT = b"ccode,newlmtnest\n2,3.2\n"


@pytest.fixture
def served_file(server, cache_directory, monkeypatch):
    """The file on a local server that the source `terrain` is pinned to."""
    directory, base_url = server
    pinned = dataclasses.replace(
        load_registry()["terrain"],
        path="terrain.csv",
        url=f"{base_url}/terrain.csv",
        sha256=hashlib.sha256(CONTENT).hexdigest(),
    )
    monkeypatch.setitem(load_registry(), "terrain", pinned)
    monkeypatch.delenv("PROBDEM_SOURCES", raising=False)
    return directory / "terrain.csv"


def test_source_is_downloaded_once(served_file):
    served_file.write_bytes(CONTENT)
    assert Sources().read_table("terrain")["newlmtnest"].tolist() == [3.2]
    served_file.unlink()
    assert Sources().fetch_path("terrain").read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("page", "code", "value"),
    [(b"<html>Moved</html>", "checksum_mismatch", "terrain.csv"), (None, "download_failed", 404)],
)
def test_failed_download_raises_and_caches_nothing(served_file, cache_directory, page, code, value):
    if page:
        served_file.write_bytes(page)
    with assert_raises_code(code, value):
        Sources().read_table("terrain")
    assert not [
        file for file in cache_directory.rglob("*") if file.is_file() and file.stat().st_size
    ]


def test_sources_directory_is_verified(served_file, monkeypatch):
    monkeypatch.setenv("PROBDEM_SOURCES", str(served_file.parent))
    with assert_raises_code("file_not_found", "terrain.csv"):
        Sources().read_table("terrain")
    served_file.write_bytes(CONTENT + b"20,1\n")
    with assert_raises_code("checksum_mismatch", "terrain.csv"):
        Sources().read_table("terrain")


def test_user_file_is_read_and_recorded_in_provenance(tmp_path):
    user_file = tmp_path / "user.csv"
    user_file.write_text("CCODE;newlmtnest\n2;1,5\n20;2,25\n")
    sources = Sources({"terrain": user_file})
    assert sources.read_table("terrain")["newlmtnest"].tolist() == [1.5, 2.25]
    (record,) = sources.describe_provenance()
    assert record["own_file"] == "user.csv"
    assert record["sha256"] == hashlib.sha256(user_file.read_bytes()).hexdigest()


def test_user_file_without_required_column_raises(tmp_path):
    (tmp_path / "user.csv").write_text("ccode,height\n2,1\n")
    with assert_raises_code("unknown_column", "newlmtnest"):
        Sources({"terrain": tmp_path / "user.csv"}).read_table("terrain")


def test_duplicate_key_raises():
    table = pd.DataFrame({"cow": [2, 255, 255], "year": 2008})
    with assert_raises_code("duplicate_key", "cow 255", "year 2008"):
        require_unique(table, ["cow", "year"], "gdp")


def test_every_source_has_commit_checksum_and_reader():
    for source in load_registry().values():
        assert re.search(r"/[0-9a-f]{40}/", source.url)
        assert re.fullmatch("[0-9a-f]{64}", source.sha256)
        assert source.citation
        assert source.terms
        assert Path(source.path).suffix.lower() in READERS


def test_every_pinned_file_matches_its_checksum(sources):
    assert all(sources.fetch_path(name).is_file() for name in load_registry())


def test_missing_library_raises_missing_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "arviz_stats", None)
    with assert_raises_code("missing_extra", "arviz_stats"):
        environment.describe_environment()

import hashlib
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
from assertions import assert_raises_code

from probdem import downloads

BODY = b"complete"
CHECKSUM = hashlib.sha256(BODY).hexdigest()


@pytest.fixture
def mock_server():
    """A local server that answers each request with the next item of `responses`.

    An item is a status, "truncated" (an incomplete body) or "closed" (no response).
    """
    state = SimpleNamespace(responses=[], headers={})

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            response = state.responses.pop(0)
            if response == "closed":
                return
            self.send_response_only(200 if response == "truncated" else response)
            for name, value in {"Content-Length": len(BODY), **state.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(BODY[:2] if response == "truncated" else BODY)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        state.url = f"http://127.0.0.1:{server.server_port}/a"
        yield state
        server.shutdown()


@pytest.fixture(autouse=True)
def sleep_durations(monkeypatch):
    durations = []
    monkeypatch.setattr(time, "sleep", durations.append)
    return durations


@pytest.mark.parametrize("responses", [[503, "truncated", 200], ["closed", 408, 200]])
def test_transient_failure_is_retried(mock_server, tmp_path, responses):
    mock_server.responses = list(responses)
    assert downloads.download_file(mock_server.url, tmp_path / "a", CHECKSUM).read_bytes() == BODY
    assert (mock_server.responses, list(tmp_path.iterdir())) == ([], [tmp_path / "a"])


@pytest.mark.parametrize(
    ("responses", "values"), [([503] * 3, [503]), ([404], [404]), (["truncated"] * 3, [])]
)
def test_persistent_failure_raises_and_leaves_no_file(mock_server, tmp_path, responses, values):
    mock_server.responses = [*responses, 200]
    with assert_raises_code("download_failed", mock_server.url, *values):
        downloads.download_file(mock_server.url, tmp_path / "a", None)
    assert (mock_server.responses, list(tmp_path.iterdir())) == ([200], [])


@pytest.mark.parametrize(("retry_after", "expected"), [(7, 7), (3600, 60)])
def test_retry_after_sets_delay(mock_server, sleep_durations, tmp_path, retry_after, expected):
    mock_server.responses = [429, 200]
    mock_server.headers = {"Retry-After": retry_after}
    downloads.download_file(mock_server.url, tmp_path / "a", CHECKSUM)
    assert sleep_durations == [expected]


@pytest.mark.parametrize(
    ("checksum", "max_bytes", "code"),
    [("0" * 64, len(BODY), "checksum_mismatch"), (None, len(BODY) - 1, "limit_exceeded")],
)
def test_unexpected_content_is_discarded(mock_server, tmp_path, checksum, max_bytes, code):
    mock_server.responses = [200]
    with assert_raises_code(code, mock_server.url):
        downloads.download_file(mock_server.url, tmp_path / "a", checksum, max_bytes)
    assert not list(tmp_path.iterdir())


def test_verified_file_is_not_downloaded_again(mock_server, tmp_path):
    (tmp_path / "a").write_bytes(BODY)
    mock_server.responses = [200]
    downloads.download_file(mock_server.url, tmp_path / "a", CHECKSUM)
    assert mock_server.responses == [200]

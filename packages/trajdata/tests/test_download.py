"""Downloads, against a server on the loopback interface."""

import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs

import pytest

from trajdata import Box, DataError, download, download_porto, download_roads, read_roads

BOX = Box(-8.7, 41.1, -8.5, 41.2)
OSM = b"""<osm><node id="1" lon="-8.6" lat="41.1"/><node id="2" lon="-8.6" lat="41.2"/>
<way id="1"><nd ref="1"/><nd ref="2"/><tag k="highway" v="primary"/></way></osm>"""


def zipped(name, content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(name, content)
    return buffer.getvalue()


UCI = zipped("train.csv.zip", zipped("train.csv", "the trips"))


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        self.send_response(server.status)
        self.send_header("Content-Length", len(server.body) + server.withheld)
        self.end_headers()
        self.wfile.write(server.body)
        if server.stalls:
            server.over.wait()

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        vars(server).update(requests=[], status=200, body=UCI, withheld=0, stalls=False)
        server.url, server.over = f"http://127.0.0.1:{server.server_port}/", threading.Event()
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield server
        server.over.set()
        server.shutdown()
        thread.join()


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_porto_is_unpacked_into_the_cache_once(server, tmp_path, monkeypatch):
    monkeypatch.setattr(download, "user_cache_path", lambda name, **_: tmp_path / name)
    reports = []
    path = download_porto(url=server.url, progress=lambda *report: reports.append(report))
    assert path.read_text() == "the trips"
    assert reports[-1] == (len(UCI), len(UCI))
    assert download_porto(url=server.url) == path
    assert (len(server.requests), files_in(tmp_path)) == (1, [path])


def test_roads_are_asked_for_south_first_and_once(server, tmp_path):
    server.body = OSM
    path = download_roads(BOX, tmp_path, url=server.url)
    assert len(read_roads(path)) == 2
    assert download_roads(BOX, tmp_path, url=server.url) == path
    [request] = server.requests
    assert "(41.1000000,-8.7000000,41.2000000,-8.5000000)" in parse_qs(request.decode())["data"][0]
    assert download_roads(BOX._replace(north=41.3), tmp_path, url=server.url) != path


@pytest.mark.parametrize(
    ("behaviour", "message"),
    [
        ({"status": 503}, "answered 503"),
        ({"withheld": 10}, "broke off"),
        ({"withheld": 10, "stalls": True}, "timed out"),
        ({"withheld": 10**10}, "sends over"),
        ({"body": b"<html>Log in</html>"}, "can't be unpacked"),
        ({"body": zipped("other.csv", "a")}, "holds no train.csv"),
    ],
)
def test_a_failure_leaves_nothing_behind(server, tmp_path, behaviour, message):
    vars(server).update(behaviour)
    with pytest.raises(DataError, match=message):
        download_porto(tmp_path, url=server.url, timeout_s=0.5 if server.stalls else 60)
    assert files_in(tmp_path) == []


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (OSM.replace(b"</osm>", b"<remark>runtime error</remark></osm>"), "gave up"),
        (OSM[:-10], "not well-formed"),
        (b"<osm/>", "no drivable ways"),
    ],
)
def test_an_incomplete_overpass_answer_is_not_cached(server, tmp_path, body, message):
    server.body = body
    with pytest.raises(DataError, match=message):
        download_roads(BOX, tmp_path, url=server.url)
    assert files_in(tmp_path) == []


@pytest.mark.parametrize(
    ("box", "message"), [(Box(2, 1, 1, 2), "in that order"), (Box(0, 0, 9, 9), "extract")]
)
def test_a_bad_box_is_refused_before_asking(server, tmp_path, box, message):
    with pytest.raises(DataError, match=message):
        download_roads(box, tmp_path, url=server.url)
    assert server.requests == []

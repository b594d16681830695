"""`amla playground` as a command and as a server."""

import contextlib
import http.client
from urllib.parse import urlsplit

import pytest

from amla_runner.cli import main
from amla_runner.cli.playground import _Server
from tests.web.node import ROOT

BUILT = ROOT / "amla_runner/playground"


def fetch(url, path, method="GET", hosts=None):
    address = urlsplit(url).netloc
    with contextlib.closing(http.client.HTTPConnection(address, timeout=60)) as connection:
        connection.putrequest(method, path, skip_host=True)
        for host in [address] if hosts is None else hosts:
            connection.putheader("Host", host)
        connection.endheaders()
        response = connection.getresponse()
        return response.status, response.headers, response.read()


def test_it_serves_the_page_under_the_policy_that_the_page_states(url):
    status, headers, body = fetch(url, "/?from=readme")
    assert (status, body) == (200, (BUILT / "index.html").read_bytes())
    policy, _, framing = headers["Content-Security-Policy"].rpartition("; ")
    assert policy.startswith("default-src 'none';")
    assert f'content="{policy}"' in body.decode()
    assert framing == "frame-ancestors 'none'"


def test_it_serves_the_guest_that_python_runs(url):
    status, headers, body = fetch(url, "/guest.wasm")
    assert (status, headers["Content-Type"]) == (200, "application/wasm")
    assert body == (ROOT / "amla_runner/guest.wasm").read_bytes()
    assert fetch(url, "/guest.wasm", "HEAD")[1]["Content-Length"] == str(len(body))


@pytest.mark.parametrize(
    "path", ["/../__init__.py", "/%2e%2e/py.typed", "/playground/page.js", "/page.js/", "/..\\cli"]
)
def test_it_serves_nothing_else(url, path):
    assert fetch(url, path)[0] == 404


def test_it_takes_nothing_in(url):
    assert fetch(url, "/page.js", "PUT")[0] == 501


@pytest.mark.parametrize("hosts", [[], ["a.example"], ["localhost.a.example"], ["localhost", "a.example"]])
def test_it_refuses_any_other_host(url, hosts):
    assert fetch(url, "/", hosts=hosts)[0] == 421


def test_it_answers_through_a_forwarded_port(url):
    assert fetch(url, "/", hosts=["localhost:9"])[0] == 200


def test_it_listens_on_loopback_only():
    with _Server(0, {"index.html": (BUILT / "index.html").read_bytes()}) as server:
        assert server.socket.getsockname()[0] == "127.0.0.1"


def test_a_port_that_cannot_be_had_is_a_clear_error(url, capsys):
    assert main(["playground", "--port", str(urlsplit(url).port)]) == 2
    assert "choose another with --port" in capsys.readouterr().err
    assert main(["playground", "--port", "65536"]) == 2
    assert "from 0 to 65535" in capsys.readouterr().err


def test_export_writes_the_whole_site_and_overwrites_nothing(tmp_path, capsys):
    site = tmp_path / "new" / "site"
    assert main(["playground", "--export", str(site)]) == 0
    assert {path.name for path in site.iterdir()} == {"guest.wasm", *(path.name for path in BUILT.iterdir())}
    (site / "index.html").write_text("mine")
    for target in (site, site / "index.html"):
        assert main(["playground", "--export", str(target)]) == 2
        assert "not an empty folder" in capsys.readouterr().err
    assert (site / "index.html").read_text() == "mine"

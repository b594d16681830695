import datetime
import ipaddress
import json
import os
import resource
import select
import socket
import subprocess
import sys
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection
from itertools import cycle, islice
from pathlib import Path

import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from amla_caps import Chain, RevocationList, SigningKey
from amla_caps.client import IssuerClient, IssuerError
from amla_caps.issuer import _serve
from amla_runner.cli import main
from tests.issuer.harness import environment, eventually, refusal, write_settled


@pytest.fixture
def amla(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("AMLA_")]:
        monkeypatch.delenv(name)

    def run(*words, status=0):
        found = main(["issuer", *map(str, words)])
        out, err = capsys.readouterr()
        assert found == status, err
        return out if status == 0 else err

    return run


def test_init_keeps_only_hashes_and_overwrites_nothing(amla):
    made = json.loads(amla("init", "new", "--json"))
    files = {path: path.read_bytes() for path in Path("new").rglob("*") if path.is_file()}
    assert sorted(path.name for path in files) == ["issuer.db", "ledger.db", "policy.toml", "root-1.pem"]
    assert not any(made[key].encode() in data for key in ("api_key", "admin_key") for data in files.values())
    assert os.name == "nt" or Path("new/keys/root-1.pem").stat().st_mode & 0o077 == 0
    summary = amla("check", "new")
    assert made["root"] in summary
    assert amla("ledger-id", made["ledger"]).strip() in summary
    assert "not empty" in amla("init", "new", status=2)
    assert {path: path.read_bytes() for path in files} == files
    assert f"key {amla('rotate', 'new', '--after', '0').strip()} in root-2.pem: signing" in amla("check", "new")


def test_a_terminal_session(amla, issuer, home, monkeypatch):
    monkeypatch.setenv("AMLA_ISSUER", issuer.url)
    SigningKey.generate().save("me.pem")
    assert "set AMLA_API_KEY" in amla("token", "--key", "me.pem", status=2)
    assert home.keys["bob"] not in amla("token", "--key", "me.pem", "--credential", home.keys["bob"], status=2)
    monkeypatch.setenv("AMLA_API_KEY", home.keys["alice"])
    Path("less.toml").write_text('[[allow]]\nmethod = "shop/orders/list"')
    Path("token").write_text(amla("token", "--key", "me.pem", "--policy", "less.toml", "--revocations", "list"))
    chain = Chain.from_text(Path("token").read_text())
    assert (len(chain.links), RevocationList.from_text(Path("list").read_text()).root) == (2, home.root)
    assert "name one of the roles" in amla("token", "--key", "me.pem", "--role", "reader", status=1)
    stranger = SigningKey.generate().public_key
    assert "not a trusted root" in amla("token", "--key", "me.pem", "--root", stranger, status=1)

    amla("revoke", "--token", "token", "--key", "me.pem")
    assert RevocationList.from_text(amla("revocations")).link_ids == chain.link_ids[1:]
    assert "set AMLA_ADMIN_KEY" in amla("disable", "alice", status=2)
    monkeypatch.setenv("AMLA_ADMIN_KEY", home.keys["admin"])
    amla("revoke", "--link", json.loads(amla("token", "--key", "me.pem", "--json"))["link_ids"][0])
    assert amla("disable", "alice") == "disabled alice; chains revoked: 1\n"
    amla("enable", "alice")
    amla("revoke", "--api-key-id", home.key_id("alice"))
    assert "has been revoked" in amla("token", "--key", "me.pem", status=1)
    assert [json.loads(line)["entry"] for line in amla("log", "--after", "1").splitlines()] == [2, 3]


def test_a_new_api_key_works_once_its_hash_is_in_the_policy(amla, issuer):
    new = json.loads(amla("api-key", "--json"))
    issuer.change_policy(clients={"carol": {"roles": ["reader"], "api_keys": [new["hash"]]}})
    assert issuer.chain(new["api_key"])[0].links[0].pool == "test/carol"


def test_serve_refuses_what_is_unsafe_or_cannot_work(amla, home, issuer):
    for words, cause in (
        (["--host", "0.0.0.0"], "beyond loopback"),
        (["--tls-cert", "cert.pem"], "both a certificate and its key"),
        (["--tls-cert", "cert.pem", "--tls-key", "key.pem"], "cannot use cert.pem"),
        (["--port", issuer.port], "cannot listen"),
        (["--database", "postgresql://u:hunter2@127.0.0.1/x"], "use AMLA_DATABASE"),
        (["--database", "mysql://127.0.0.1/x"], "a database is a path"),
    ):
        message = amla("serve", home.path, *words, status=2)
        assert cause in message
        assert "hunter2" not in message
    assert "amla issuer init" in amla("serve", "nowhere", status=2)


def test_a_proxy_may_stand_in_for_tls(amla, home, monkeypatch):
    # Loopback plays the wider network here, so that the test opens no port to one.
    monkeypatch.setattr(_serve, "is_loopback", lambda host: False)
    monkeypatch.setattr(_serve.uvicorn.Server, "run", lambda self, sockets: None)
    assert "--behind-proxy" in amla("serve", home.path, "--port", "0", status=2)
    assert amla("serve", home.path, "--port", "0", "--behind-proxy").startswith("http://127.0.0.1:")


@pytest.fixture
def tls_files(tmp_path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=issuer"), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False)
        .sign(key, hashes.SHA256())
    )
    pem, cert_file, key_file = serialization.Encoding.PEM, tmp_path / "cert.pem", tmp_path / "key.pem"
    cert_file.write_bytes(certificate.public_bytes(pem))
    key_file.write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
    return cert_file, key_file


@pytest.mark.full
@pytest.mark.parametrize("tls", [False, True])
def test_idle_and_half_sent_connections_shut_nobody_out_and_time_out(spawn, tls_files, tls):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with ExitStack() as stack:
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, limits[1]))  # The server inherits this common default.
        issuer = spawn(*(("--tls-cert", tls_files[0], "--tls-key", tls_files[1]) if tls else ()))
        resource.setrlimit(resource.RLIMIT_NOFILE, (2048, limits[1]))
        issuer.chain()

        head = b"POST /v1/revoke HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\nContent-Length: 9\r\n"
        beginnings = [b"", b"\x16\x03\x01"] if tls else [b"", head, head + b"\r\n{"]
        connections = []
        for beginning in islice(cycle(beginnings), 1100):
            connections.append(stack.enter_context(socket.create_connection(("127.0.0.1", issuer.port), 30)))
            connections[-1].sendall(beginning)

        # The issuer answers while the newest of them are still open.
        assert httpx.get(f"{issuer.url}/readyz", verify=False, trust_env=False, timeout=30).status_code == 200
        issuer.chain()
        waiting = select.poll()
        waiting.register(connections[-1], select.POLLIN)
        assert waiting.poll(0) == []

        for connection in connections:
            with suppress(ConnectionResetError):
                while connection.recv(4096):
                    pass
    assert "Traceback" not in issuer.stderr.read_text()
    assert issuer.stderr.stat().st_size < 100_000


@pytest.mark.full
def test_a_connection_in_use_outlasts_an_idle_one_also_behind_a_proxy(spawn):
    port = spawn("--behind-proxy").port
    with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as busy:

        def ask():
            busy.request("GET", "/healthz", headers={"X-Forwarded-For": "127.0.0.2"})
            assert json.load(busy.getresponse()) == {"status": "ok"}

        ask()
        with socket.create_connection(("127.0.0.1", port)) as idle:
            eventually(lambda: ask() or select.select([idle], [], [], 0.5)[0], 30)
        ask()


@pytest.mark.full
def test_tls(spawn, home, tls_files):
    cert_file, key_file = tls_files
    url = spawn("--tls-cert", cert_file, "--tls-key", key_file).url
    assert url.startswith("https://")
    with IssuerClient(url, home.keys["alice"], ledger=home.ledger, ca_file=cert_file) as client:
        assert client.authority().check("shop/orders/list").allowed
    with IssuerClient(url, home.keys["alice"]) as client, pytest.raises(IssuerError, match="CERTIFICATE_VERIFY_FAILED"):
        client.authority()


@pytest.mark.full
def test_no_secret_reaches_the_log_or_an_answer(spawn, home, postgres):
    issuer = spawn(AMLA_DATABASE=postgres.url("missing").replace("amla@", "amla:hunter2@"))
    key = home.keys["alice"]
    write_settled(home.path / "policy.toml", json.dumps({**home.policy, "admins": {"x": {"api_keys": [key]}}}))
    answers = [
        issuer.ask(key + "x"),
        issuer.ask(holder=key),
        issuer.call("GET", f"/v1/log?api_key={key}"),
        issuer.call("GET", f"/{key}"),
        issuer.admin(f"api-keys/{key}/revoke"),
        issuer.ask(),
    ]
    assert [refusal(each)[0] for each in answers] == [401, 422, 401, 404, 422, 503]
    log = issuer.stderr.read_text()
    for reported in ("turned away", "the database cannot be used", "the last good one stays"):
        assert reported in log
    assert not any(secret in text for secret in (key, "hunter2") for text in (log, *(each.text for each in answers)))


@pytest.mark.full
def test_the_example():
    example = Path(__file__).parents[2] / "examples" / "issuer_workers.py"
    done = subprocess.run([sys.executable, example], capture_output=True, text=True, timeout=300, env=environment())
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == [
        "planner: 20 refunds left",
        "planner: revoked the south worker",
        "south: 3 refunds, then revoked",
        "north: 17 refunds, then budget_exhausted",
        "planner: 0 refunds left, also in a new chain",
    ]

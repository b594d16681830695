"""schemathesis sends what the OpenAPI description allows and what it forbids, and holds each answer against it."""

import json
import random
import re
import secrets
import subprocess
import sys

import pytest
from starlette.requests import Request
from starlette.responses import Response

from amla_caps import SigningKey
from amla_caps.issuer._problems import STATUS_OF
from tests.issuer.counted import count_at_the_issuer
from tests.issuer.harness import Threaded, environment, proof

_CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_headers_conformance"
_CHECKS += ",response_schema_conformance"


def schemathesis(url, bearer, folder, *arguments):
    command = [sys.executable, "-c", "from schemathesis.cli import schemathesis; schemathesis()", "run"]
    command += [f"{url}/openapi.json", "--header", f"Authorization: Bearer {bearer}", "--no-color", "--seed", "1"]
    command += ["--generation-database", "none", "--suppress-health-check", "all", "--request-timeout", "60"]
    variables = environment(NO_PROXY="127.0.0.1")
    done = subprocess.run([*command, *arguments], cwd=folder, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def successes(server):
    return set(re.findall(r'requests_total\{route="(\w+)",status="200"\}', server.call("GET", "/metrics").text))


def test_the_description_has_every_code_and_no_dangling_reference(issuer):
    text = issuer.call("GET", "/openapi.json").text
    schemas = json.loads(text)["components"]["schemas"]
    assert set(re.findall(r"#/components/schemas/(\w+)", text)) == schemas.keys()
    assert {code for code in STATUS_OF if f'"{code}"' not in text} == {"method_not_supported", "internal_error"}


@pytest.mark.full
def test_every_route_passes_every_check(spawn, home, tmp_path):
    server = spawn()
    server.chain()
    schemathesis(server.url, home.keys["admin"], tmp_path, "--checks", "all", "--max-examples", "15")
    assert successes(server) >= {"log", "usage", "revocations", "keys", "revoke_link", "health", "readiness"}


@pytest.mark.full
def test_behind_the_proofs_and_tokens_too(spawn, started, home, tmp_path, postgres_url):
    """Random input never has a good proof or token, so a relay puts those in and leaves the rest as it came."""
    count_at_the_issuer(home)
    server, bearer, key = spawn("--database", postgres_url), home.keys["alice"], SigningKey.generate()
    token, doomed = (server.chain(key=key)[0].to_text() for _ in range(2))
    chance = random.Random(1)

    def plausible(fields):
        """Random names are never the chain's, so most requests get some that are."""
        if chance.random() < 0.2:
            return fields
        names = {"method": chance.choice(["pay", "credit", "wipe"]), "label": "untrusted", "rules": [0], "proof": None}
        if isinstance(sources := fields.get("sources"), list):
            known = {"link": 0, "source": "contacts"}
            names["sources"] = [each | known if isinstance(each, dict) else each for each in sources]
            names["method"] = "contacts/search"
        for name, path in (("sums", "amount"), ("by", "customer")):
            if isinstance(fields.get(name), dict):
                names[name] = fields[name] | dict(zip([path], fields[name].values(), strict=False))
        return {name: names.get(name, value) for name, value in fields.items()}

    def mend(route, body, headers):
        try:
            fields = json.loads(body)
        except ValueError:
            return body
        if not isinstance(fields, dict):
            return body
        # The chain that is revoked is not the one that is charged.
        good = {
            "token": doomed if route == "revoke" else token,
            "holder": str(key.public_key),
            "signed_at": int(server.now()),
        }
        good["nonce"] = secrets.token_urlsafe(16)
        if route.startswith("ledger/"):
            fields = plausible(fields) | good
        body = json.dumps({name: good.get(name, value) for name, value in fields.items()}).encode()
        headers["amla-proof"] = proof(key, route, "test", bearer if route == "issue" else "", body)
        return body

    async def relay(scope, receive, send):

        if scope["type"] == "http":
            request = Request(scope, receive)
            headers = {name: request.headers[name] for name in ("content-type",) if name in request.headers}
            route = scope["path"].removeprefix("/v1/")
            body, who = mend(route, await request.body(), headers), None if route.startswith("ledger/") else "alice"
            answer = server.call(request.method, scope["path"], who, headers, content=body)
            await Response(answer.content, answer.status_code, answer.headers)(scope, receive, send)

    arguments = ["--include-path-regex", "^/v1/(issue|inspect|check|revoke|ledger/.*)$", "--phases", "fuzzing"]
    schemathesis(
        started(Threaded(relay)).url, bearer, tmp_path, "--checks", _CHECKS, "--max-examples", "30", *arguments
    )
    assert successes(server) >= {"issue", "inspect", "check", "revoke"}
    assert successes(server) >= {f"ledger_{route}" for route in ("charge", "report", "raise", "look_up", "read")}
    assert len(server.log()) > 5

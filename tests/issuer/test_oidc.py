import base64
import hmac
import json
import time

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from amla_caps import PolicyError
from amla_caps.issuer import explain_folder, rotate_key
from tests.issuer.harness import eventually, refusal, write_settled

RSA = rsa.generate_private_key(65537, 2048)
EC, STRANGER = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
ISSUER, SUBJECT = "https://cluster.example", "system:serviceaccount:shop:nightly"


def jwk(key, algorithm, **members):
    return {**jwt.get_algorithm_by_name(algorithm).to_jwk(key, as_dict=True), **members}


def claims(**changes):
    stated = {"iss": ISSUER, "aud": "amla", "sub": SUBJECT, "exp": int(time.time()) + 600, **changes}
    return {name: value for name, value in stated.items() if value is not None}


def token(key=RSA, algorithm="RS256", header=None, **changes):
    return jwt.api_jws.encode(json.dumps(claims(**changes)).encode(), key, algorithm, {"kid": "a", **(header or {})})


def by_hand(algorithm, sign, **header):
    def part(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    signed = b".".join(part(json.dumps(each).encode()) for each in ({"alg": algorithm, "kid": "a", **header}, claims()))
    return (signed + b"." + part(sign(signed))).decode()


def write_keys(home, name, *keys):
    write_settled(home.path / f"{name}.json", json.dumps({"keys": keys}))


@pytest.fixture
def home(home):
    write_keys(home, "one", jwk(RSA.public_key(), "RS256", kid="a"), {"kty": "RSA", "use": "enc"})
    write_keys(home, "two", jwk(EC.public_key(), "ES256", kid="a"))
    providers = {name: {"issuer": ISSUER, "audience": "amla", "jwks_file": f"{name}.json"} for name in ("one", "two")}
    home.policy["clients"]["alice"]["oidc"] = [{"provider": "one", "subject": SUBJECT}]
    home.policy["clients"]["bob"]["oidc"] = [
        {"provider": "two", "subject": SUBJECT},
        {"provider": "one", "claims": {"repository_id": "7", "ref": "refs/heads/main"}},
    ]
    home.save(oidc=providers)
    return home


def test_a_workload_is_known_by_its_providers_key_and_its_claims(issuer):
    for each in (
        token(),
        token(aud=["amla"]),
        token(EC, "ES256"),
        token(sub="x\0", repository_id="7", ref="refs/heads/main"),
    ):
        issuer.chain(each, role="support")
    assert [(each["client"], each["credential"]) for each in issuer.log()] == [
        ("alice", f"oidc:one:{SUBJECT}"),
        ("alice", f"oidc:one:{SUBJECT}"),
        ("bob", f"oidc:two:{SUBJECT}"),
        ("bob", "oidc:one:x\\x00"),
    ]
    issuer.admin("clients/alice/disable")
    assert refusal(issuer.ask(token())) == (403, "client_disabled")


def test_tokens_that_are_refused(issuer):
    public_pem = RSA.public_key().public_bytes(
        serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    deep = base64.urlsafe_b64encode(b"[" * 9000).decode().rstrip("=")
    bad = {
        "no algorithm": by_hand("none", lambda signed: b""),
        "the public key as an HMAC secret": by_hand("HS256", lambda signed: hmac.digest(public_pem, signed, "sha256")),
        "an algorithm that is no text": by_hand(["RS256"], lambda signed: b"x"),
        "another algorithm of the same key": token(algorithm="PS256"),
        "a stranger's key": token(STRANGER, "ES256"),
        "a key in the header": token(STRANGER, "ES256", {"jwk": jwk(STRANGER.public_key(), "ES256")}),
        "another key id": token(header={"kid": "b"}),
        "an unknown critical header": token(header={"crit": ["x"], "x": 1}),
        "another audience": token(aud="other"),
        "part of the audience": token(aud="aml"),
        "a second audience": token(aud=["amla", "other"]),
        "no audience": token(aud=None),
        "another issuer": token(iss=ISSUER + ".other"),
        "expired": token(exp=int(time.time()) - 60),
        "no expiry": token(exp=None),
        "an infinite expiry": token(exp=float("inf")),
        "not yet valid": token(nbf=int(time.time()) + 600),
        "another subject": token(sub=SUBJECT + "x"),
        "no subject": token(sub=None, repository_id="7", ref="refs/heads/main"),
        "a subject that is no text": token(sub=7, repository_id="7", ref="refs/heads/main"),
        "one claim of two": token(sub="x", repository_id="7", ref="refs/heads/fork"),
        "a claim of another type": token(sub="x", repository_id=7, ref="refs/heads/main"),
        "two clients at once": token(repository_id="7", ref="refs/heads/main"),
        "deep nesting": f"{deep}.e30.AA",
        "no token": "a.b.c",
    }
    found = {why: refusal(issuer.ask(each, role="support")) for why, each in bad.items()}
    assert found == dict.fromkeys(bad, (401, "unauthenticated"))


def test_a_providers_new_keys_apply_without_a_restart(issuer, home):
    key = ed25519.Ed25519PrivateKey.generate()
    write_keys(home, "one", jwk(key.public_key(), "EdDSA"))
    eventually(lambda: issuer.ask(token(key, "EdDSA")).status_code == 200)
    assert refusal(issuer.ask(token())) == (401, "unauthenticated")


@pytest.mark.parametrize("header", [{"crit": ["x"], "x": 1}, {"crit": ["b64"], "b64": True}, {"crit": []}, {"crit": 1}])
def test_a_token_with_a_critical_header_is_refused_whatever_pyjwt_makes_of_it(issuer, header):
    def signed(**members):
        return by_hand("RS256", lambda data: jwt.get_algorithm_by_name("RS256").sign(data, RSA), **members)

    assert issuer.ask(signed(x=1)).status_code == 200
    assert refusal(issuer.ask(signed(**header))) == (401, "unauthenticated")


def test_keys_of_unknown_kinds_are_skipped(serve, home):
    new_kind = ed25519.Ed25519PrivateKey.generate()
    unknown = [
        jwk(new_kind.public_key(), "EdDSA", alg="Ed25519", kid="a"),
        jwk(RSA.public_key(), "RS256", alg="RSA-OAEP", kid="b"),
        jwk(STRANGER.public_key(), "ES256", key_ops=["deriveKey"], kid="a"),
        {"kty": "AKP", "alg": "ML-DSA-44", "pub": "AAAA"},
        {"kty": "OKP", "crv": "X25519", "x": "AAAA"},
        {"kty": ["RSA"], "alg": {"a": 1}},
        None,
    ]
    write_keys(home, "one", *unknown, jwk(RSA.public_key(), "RS256", kid="a"))
    issuer = serve()
    assert issuer.ask(token()).status_code == 200
    assert issuer.call("GET", "/readyz").json()["current"]
    for skipped in (token(new_kind, "EdDSA"), token(header={"kid": "b"}), token(STRANGER, "ES256")):
        assert refusal(issuer.ask(skipped)) == (401, "unauthenticated")
    assert explain_folder(home.path).count("skipped: key ") == len(unknown)


@pytest.mark.parametrize("content", ["", "<html>502</html>", '{"keys": [{"kty": "new"}]}', None])
def test_a_broken_key_file_costs_only_its_provider(serve, home, content, caplog):
    running, path = serve(), home.path / "one.json"
    path.unlink() if content is None else write_settled(path, content)
    home.save(admins={})
    eventually(lambda: running.call("GET", "/v1/log", "admin").status_code == 401, 10)
    for issuer in (running, serve()):
        assert refusal(issuer.admin("clients/bob/disable")) == (401, "unauthenticated")
        assert refusal(issuer.ask(token())) == (401, "unauthenticated")
        assert issuer.ask(token(EC, "ES256"), role="reader").status_code == issuer.ask().status_code == 200
        assert not issuer.call("GET", "/readyz").json()["current"]
    assert f"oidc.one lets nobody in: {path}" in caplog.text

    write_keys(home, "one", jwk(RSA.public_key(), "RS256", kid="a"))
    eventually(lambda: running.call("GET", "/readyz").json()["current"])
    assert running.ask(token()).status_code == 200


def test_a_broken_root_key_file_does_not_keep_a_deleted_key_in_use(issuer, home):
    new_root = rotate_key(home.path, after=0)
    write_settled(home.path / "keys" / "root-3.pem", "not a key")
    (home.path / "keys" / "root-1.pem").unlink()
    eventually(lambda: [each.root for each in issuer.lists()] == [new_root], 10)
    assert issuer.chain()[0].root == new_root
    assert not issuer.call("GET", "/readyz").json()["current"]


@pytest.mark.parametrize(
    ("required", "fitting", "others"),
    [
        (True, [True], [False, 1, "true", None]),
        (False, [False], [True, 0, "", [], None]),
        (1, [1, 1.0, [2, 1]], [True, "1", 2]),
        (2**53 + 1, [2**53 + 1], [2**53, float(2**53)]),
        ("ops", ["ops", ["dev", "ops"]], ["devops", ["devops"], [["ops"]], {"ops": True}, []]),
        (["ops", "eu"], [["eu", "dev", "ops"]], ["ops", ["ops"], ["eu", "eu"]]),
    ],
)
def test_a_claim_of_any_plain_type_can_be_required(serve, home, required, fitting, others):
    home.policy["clients"]["alice"]["oidc"] = [{"provider": "one", "claims": {"it": required}}]
    home.save()
    issuer = serve()
    statuses = [issuer.ask(token(it=stated)).status_code for stated in fitting + others]
    assert statuses == [200] * len(fitting) + [401] * len(others)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ([{"kty": "oct", "k": "c2VjcmV0"}], "is a secret"),
        ([jwk(EC, "ES256")], "is a secret"),
        ([jwk(rsa.generate_private_key(65537, 1024).public_key(), "RS256")], "1024 bits"),
        ([jwk(RSA.public_key(), "RS256", alg="none")], "key 0 is"),
        ([jwk(RSA.public_key(), "RS256", alg="HS256")], "key 0 is"),
        ([{"kty": "RSA", "n": 1}], "not a usable"),
        ([], "there are 0"),
    ],
)
def test_keys_that_are_refused(home, keys, cause):
    write_keys(home, "one", *keys)
    with pytest.raises(PolicyError, match=cause):
        explain_folder(home.path)


@pytest.mark.parametrize(
    ("workload", "cause"),
    [
        ({"provider": "one"}, "every customer of the provider"),
        ({"provider": "one", "claims": {"aud": "amla"}}, "aud does not go here"),
        ({"provider": "one", "claims": {"groups": []}}, "groups: expected text, a number"),
        ({"provider": "one", "claims": {"groups": {"a": 1}}}, "groups: expected text, a number"),
        ({"provider": "on", "subject": "x"}, 'did you mean "one"'),
        ({"provider": "one", "subject": SUBJECT}, "belongs to alice already"),
    ],
)
def test_workloads_that_are_refused(home, workload, cause):
    home.save(admins={"admin": {"oidc": [workload]}})
    with pytest.raises(PolicyError, match=cause):
        explain_folder(home.path)

"""Other people's implementations read what we write."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import cbor2
import pytest
from cddl_verifier import Validator

from amla_caps import MethodCapability, PolicyError, PublicKey, RevocationList, SigningKey, approve, read_text
from tests.caps import forge, model
from tests.caps.test_vectors import VECTORS, load
from tests.caps.world import World, fails

CDDL = Validator(Path(__file__).parents[2] / "specs" / "token.cddl")


def is_valid(text, rule):
    return CDDL.validate(forge.untext("".join(text.split())), root_type=rule).valid


def test_the_cddl_accepts_everything_that_the_vectors_accept():
    accepted = set()
    for vector in VECTORS:
        for action in (each for each in vector["actions"] if each["expect"] == "ok"):
            accepted |= {(vector["tokens"][action["token"]], "chain")} if "token" in action else set()
            accepted |= {
                (action[key], rule) for key, rule in (("proof", "proof"), ("list", "revocation-list")) if key in action
            }
            accepted |= {(each, each[5 : each.index(".")]) for each in action.get("approvals", ())}
    assert {rule for _, rule in accepted} == {"chain", "proof", "approval", "run-approval", "revocation-list"}
    assert [each for each in accepted if not is_valid(*each)] == []


@pytest.mark.parametrize(
    "name",
    [
        "an unknown key",
        "operator 20",
        "a holder of 31 bytes",
        "33 links",
        "an empty set",
        "a deny with by",
        "an ask without approvers",
        "operator 34",
        "a test with a path",
        "33 labels",
        "conversation with a short id",
        "a subject in bytes",
        "a renewal past 366 days",
        "key 21 in a link",
    ],
)
def test_the_cddl_refuses_wrong_shapes(name):
    [vector] = [each for each in VECTORS if each["name"] == name]
    assert not is_valid(vector["tokens"][0], "chain")


def test_the_cddl_accepts_what_the_library_writes():
    world = World()
    chain, key = world.attenuate(world.mint(MethodCapability("a", max_total={"n": 0.5})), MethodCapability("a"))
    assert is_valid(chain.to_text(), "chain")
    assert is_valid(chain.prove(key, "a", audience="shop"), "proof")
    assert is_valid(approve(key, chain, "a"), "approval")
    assert is_valid(RevocationList.sign(world.root, chain.link_ids, number=1, ttl=60).to_text(), "revocation-list")


def uses_something_new(token):
    """Whether a well-formed token has a field, a list of patterns or an operator that the first release lacks."""
    payloads = [cbor2.loads(each[2]) for each in cbor2.loads(forge.untext("".join(token.split())))[1]]
    rules = [rule for payload in payloads for rule in payload[model.CAPABILITIES]]
    operators = [each[0] for rule in rules for each in model.with_paths(rule.get(model.CONSTRAINTS, []))]
    has_lists = any(isinstance(rule[model.PATTERNS], list) for rule in rules)
    return max(map(max, payloads)) > model.POOL or has_lists or max(operators, default=0) > forge.ANY


FIRST_RELEASE = "22919af"
VERIFY_AS_RELEASED = """
import json, sys
sys.path.insert(0, sys.argv[1])
import amla_caps

assert amla_caps.__file__.startswith(sys.argv[1])
verifier = amla_caps.Verifier(map(amla_caps.PublicKey.from_text, sys.argv[2:]))
for token in json.load(sys.stdin):
    try:
        verifier.authenticate(token)
        print("ok")
    except amla_caps.InvalidToken as error:
        print(error.code)
"""


@pytest.mark.full
def test_the_first_release_refuses_each_token_that_uses_a_new_rule_and_no_other(tmp_path):
    archive = ["git", "archive", "--format=zip", "-o", tmp_path / "released.zip", FIRST_RELEASE, "amla_caps"]
    subprocess.run(archive, cwd=Path(__file__).parents[2], check=True)
    shutil.unpack_archive(tmp_path / "released.zip", tmp_path)
    vectors = load("fields", "tests", "rules", "conversations", "budgets", "renewals")
    tokens = [token for each in vectors if each["actions"][0]["expect"] != "malformed" for token in each["tokens"]]
    tokens.append(read_text(Path(__file__).parents[1] / "samples" / "token-conversation-v1.txt"))
    roots = [forge.public_text(name) for name in ("root", "second root")]
    command = [sys.executable, "-c", VERIFY_AS_RELEASED, tmp_path, *roots]
    codes = subprocess.run(command, input=json.dumps(tokens), capture_output=True, text=True, check=True).stdout.split()
    assert codes == ["malformed" if uses_something_new(token) else "ok" for token in tokens]
    assert codes.count("malformed") > 200 and codes.count("ok") > 20


VERIFY_WITH_CWT = """
import json, sys
sys.path.insert(0, sys.argv[1])
import cwt

for message, key, context in json.load(sys.stdin):
    key = cwt.COSEKey.new({1: 1, 3: -19, -1: 6, -2: bytes.fromhex(key)})
    try:
        print(cwt.COSE.new().decode(bytes.fromhex(message), key, external_aad=bytes.fromhex(context)).hex())
    except cwt.VerifyError:
        print("refused")
"""


@pytest.mark.full
def test_an_independent_cose_library_verifies_our_links(tmp_path):
    # cwt needs an older cbor2 than ours, so it gets a folder and a process of its own.
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--target", tmp_path, "cwt==3.3.0"]
    subprocess.run(install, check=True)
    world = World()
    chain, _ = world.attenuate(world.mint(MethodCapability("a/*")), MethodCapability("a/b"))
    envelopes = cbor2.loads(chain.to_bytes())[1]
    messages = [cbor2.dumps(cbor2.CBORTag(18, each)).hex() for each in envelopes]
    keys, label = [link.signer.to_bytes().hex() for link in chain.links], b"amla/link/1".hex()
    cases = [
        [messages[0], keys[0], label],
        [messages[1], keys[1], label + chain.link_ids[0]],
        [messages[1], keys[1], label],
    ]
    command = [sys.executable, "-S", "-c", VERIFY_WITH_CWT, tmp_path]
    output = subprocess.run(command, input=json.dumps(cases), capture_output=True, text=True, check=True).stdout
    assert output.split() == [envelopes[0][2].hex(), envelopes[1][2].hex(), "refused"]


def openssl(*arguments, given=None):
    return subprocess.run(["openssl", *arguments], input=given, capture_output=True, text=True, check=True).stdout


@pytest.mark.full
def test_openssl_reads_our_keys_and_we_read_its():
    ours = SigningKey.generate()
    assert openssl("pkey", given=ours.to_pem()) == ours.to_pem()
    assert openssl("pkey", "-pubout", given=ours.to_pem()) == ours.public_key.to_pem()
    theirs = openssl("genpkey", "-algorithm", "ed25519", "-text")
    assert SigningKey.from_pem(theirs).public_key == PublicKey.from_text(openssl("pkey", "-pubout", given=theirs))
    with fails(PolicyError, "invalid_key", "not an Ed25519 key"):
        SigningKey.from_pem(openssl("genpkey", "-algorithm", "x25519"))
    with fails(PolicyError, "invalid_key", "encrypted"):
        SigningKey.from_pem(openssl("pkey", "-aes256", "-passout", "pass:for a test", given=theirs))

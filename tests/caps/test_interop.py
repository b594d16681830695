"""Other people's implementations read what we write."""

import json
import subprocess
import sys
from pathlib import Path

import cbor2
import pytest
from cddl_verifier import Validator

from amla_caps import MethodCapability, PolicyError, PublicKey, RevocationList, SigningKey, approve
from tests.caps import forge
from tests.caps.test_vectors import VECTORS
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
            accepted |= {(each, "approval") for each in action.get("approvals", ())}
    assert {rule for _, rule in accepted} == {"chain", "proof", "approval", "revocation-list"}
    assert [each for each in accepted if not is_valid(*each)] == []


@pytest.mark.parametrize("name", ["an unknown key", "operator 20", "a holder of 31 bytes", "33 links", "an empty set"])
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

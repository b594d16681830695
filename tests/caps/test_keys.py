import base64
import copy
import logging
import os
import pickle
import traceback

import pytest

from amla_caps import Authority, MethodCapability, PolicyError, PublicKey, SigningKey, Verifier, mint
from tests.caps import forge
from tests.caps.world import fails

SEED = b"thirty-two bytes of secret seed!"
KEY = SigningKey(SEED)


def test_a_key_is_written_once_and_only_for_its_owner(tmp_path):
    path = tmp_path / "key.pem"
    KEY.save(path)
    assert os.name == "nt" or path.stat().st_mode & 0o777 == 0o600
    with pytest.raises(FileExistsError):
        SigningKey.generate().save(path)
    assert SigningKey.load(path).public_key == KEY.public_key


def test_a_key_that_cannot_be_written_leaves_no_file(tmp_path, monkeypatch):
    def disk_full(_):
        raise OSError("no space left")

    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="no space"):
        KEY.save(tmp_path / "key.pem")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_key_file_survives_a_windows_editor(tmp_path, encoding):
    (tmp_path / "key").write_text(KEY.to_pem(), encoding=encoding, newline="\r\n")
    assert SigningKey.load(tmp_path / "key").public_key == KEY.public_key


def test_a_public_key_has_three_forms():
    public = KEY.public_key
    forms = [PublicKey.from_text(f" {public}\n"), PublicKey.from_text(public.to_pem()), PublicKey(public.to_bytes())]
    assert {*forms, pickle.loads(pickle.dumps(public))} == {public}
    assert public != SigningKey.generate().public_key


def test_nothing_shows_the_secret(caplog):
    body = KEY.to_pem().split("\n")[1]
    logging.getLogger().warning("%s %r", KEY, KEY)
    shown = [str(KEY), repr(KEY), f"{KEY}", caplog.text, repr(Authority.for_capabilities([]))]
    for attempt in (
        lambda: SigningKey.from_pem(KEY.to_pem().replace("END", "")),
        lambda: SigningKey.from_pem(KEY.to_pem().replace("MC4", "MC!")),
        lambda: SigningKey(SEED + b"!"),
        lambda: PublicKey.from_text(KEY.to_pem()),
        lambda: Verifier([KEY]),
        lambda: Verifier([KEY.to_pem()]),
        lambda: mint(KEY.to_pem(), holder=KEY.public_key, capabilities=[], ttl=1),
        lambda: pickle.dumps(KEY),
    ):
        with pytest.raises((PolicyError, TypeError)) as caught:
            attempt()
        shown += traceback.format_exception(caught.value)
    secrets = [SEED.decode(), SEED.hex(), base64.b64encode(SEED).decode(), body[24:]]
    assert not any(secret in text for secret in secrets for text in shown)
    assert copy.deepcopy(KEY) is KEY


@pytest.mark.parametrize(
    ("read", "given", "cause"),
    [
        (SigningKey.from_pem, KEY.public_key.to_pem(), "is a public key"),
        (SigningKey.from_pem, KEY.to_pem() * 2, "one PEM block"),
        (SigningKey.from_pem, b"", "one PEM block"),
        (SigningKey.from_pem, KEY.to_pem().replace("K2Vw", "K2Vu"), "not an Ed25519 key"),
        (SigningKey.from_pem, None, "PEM is text"),
        (PublicKey.from_text, str(KEY.public_key)[8:], 'expected "ed25519:"'),
        (PublicKey.from_text, str(KEY.public_key)[:-3], "32 bytes|expected"),
        (PublicKey, bytes(32), "prime order"),
        (PublicKey, (1).to_bytes(32, "little"), "prime order"),
    ],
)
def test_a_bad_key_is_refused_with_its_cause(read, given, cause):
    with fails(PolicyError, "invalid_key", cause):
        read(given)


def test_a_weak_key_out_of_a_token_is_neither_trusted_nor_granted_to():
    from amla_caps import Chain

    weak = Chain.from_bytes(forge.root(holder=(1).to_bytes(32, "little")).to_bytes()).holder
    for attempt in (
        lambda: Verifier([weak]),
        lambda: mint(KEY, holder=weak, capabilities=[], ttl=1),
        lambda: MethodCapability("a", approvers=[weak]),
    ):
        with fails(PolicyError, "invalid_key"):
            attempt()


def test_a_signature_serves_one_purpose():
    signature = KEY.sign(b"b|c", purpose="a")
    assert KEY.public_key.verify(b"b|c", signature, purpose="a")
    assert not KEY.public_key.verify(b"c", signature, purpose="a|b")
    assert not KEY.public_key.verify(b"b|c", signature, purpose="b")
    assert not KEY.public_key.verify(b"b|c", signature[:-1], purpose="a")
    assert not KEY.public_key.verify(b"b|c", None, purpose="a")

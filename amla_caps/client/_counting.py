"""Carries a verifier's questions to the issuer's ledger, within a time limit."""

from __future__ import annotations

import threading
import time
from concurrent.futures import wait
from functools import partial
from typing import Any

from .._api.issuer_protocol import LEDGER, LONGEST_RETRY
from .._wire.errors import AmlaError, LedgerError
from .._wire.keys import SigningKey
from ..ledger._base import Cancelled
from ..ledger._threads import in_thread
from ._transport import Transport

_POLL = 0.025
# A denial keeps these codes of the issuer's. Whatever else goes wrong means that the ledger cannot be used.
_KEPT = ("revoked", "expired", "ledger_full")


def ask_ledger(
    transport: Transport, route: str, body: dict[str, Any], key: SigningKey | None, cancelled: Cancelled | None
) -> dict[str, Any]:
    """Raises `LedgerError`, at the latest after the transport's timeout, however many tries that leaves room for."""
    if key is None and not transport.has_credential:
        raise LedgerError("the chain is counted by its issuer, which answers its holder or a client with a credential")
    seconds, abandoned = min(transport.timeout, LONGEST_RETRY), threading.Event()
    signed = None if key is None else (key, LEDGER + route)
    send = partial(transport.request, "POST", f"v1/ledger/{route}", body, anonymous=key is not None, signed=signed)
    deadline = time.monotonic() + seconds
    try:
        transport.require_open()
        if cancelled is not None and cancelled():
            raise LedgerError("the wait for the issuer was cancelled")
        # httpx cannot be interrupted, and its timeout is for each step of each try.
        sending = in_thread(partial(send, abandoned=abandoned), "amla-ledger")
        while not wait([sending], _POLL).done:
            if cancelled is not None and cancelled():
                raise LedgerError("the wait for the issuer was cancelled")
            if time.monotonic() >= deadline:
                raise LedgerError(f"the issuer at {transport.url} did not answer within {seconds:g} seconds")
        return sending.result().body
    except AmlaError as error:
        raise LedgerError(str(error), error.code if error.code in _KEPT else None) from None
    except Exception as error:
        # The caller's credential function may raise anything. Its message could hold a secret.
        raise LedgerError(f"the issuer could not be asked: {type(error).__name__}") from None
    finally:
        abandoned.set()

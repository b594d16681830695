"""The verifier as users hold it. It checks its arguments and leaves the rest to its `Judge`."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping
from typing import Any

from .._author.given import Clock, as_list
from .._decide.facts import Trust
from .._wire.errors import PolicyError
from .._wire.keys import PublicKey, SigningKey, strong_bytes, unchecked_key
from .._wire.showing import show
from .._words.explain import Budget
from ..ledger._base import Ledger
from .authority import Authority
from .chain import Chain
from .checks import Check, with_built_in
from .decision import Decision, Denied
from .judge import Approvals, Judge
from .revocation import RevocationList, content_of


class Verifier:
    """Accepts chains that begin with one of `roots`. It works offline, and may be shared between threads.

    `ledger` counts budgets and remembers proofs and approvals. `audience` is this verifier's name, for chains and
    proofs that state one. With `require_revocations`, a chain is refused unless its root's list is here and fresh.
    `checks` are the functions that a policy names with `check:`. Each takes a value, and gives True, False or None.
    """

    def __init__(
        self,
        roots: Iterable[PublicKey],
        *,
        ledger: Ledger | None = None,
        audience: str | None = None,
        clock: Clock = time.time,
        require_revocations: bool = False,
        checks: Mapping[str, Check] | None = None,
    ) -> None:
        if ledger is not None and not isinstance(ledger, Ledger):
            raise PolicyError(f"ledger must be a MemoryLedger or come from open_ledger(), but is {show(ledger)}")
        if audience is not None and (type(audience) is not str or not 0 < len(audience) <= 256):
            raise PolicyError("audience must be text of 1 to 256 characters")
        ledger_id, quota = (None, 0) if ledger is None else (ledger.id, ledger.quota)
        trust = Trust(_root_keys(roots), audience, ledger_id, quota, require_revocations, lists={}, revoked=frozenset())
        self._judge = Judge(trust, ledger, clock, with_built_in(checks))

    @property
    def roots(self) -> tuple[PublicKey, ...]:
        return tuple(map(unchecked_key, sorted(self._judge.trust.roots)))

    @property
    def ledger(self) -> Ledger | None:
        return self._judge.ledger

    @property
    def audience(self) -> str | None:
        return self._judge.trust.audience

    def verify(self, chain: Chain | str | bytes, key: SigningKey) -> Authority:
        """The authority of `chain`, for the holder of `key`.

        Raises `InvalidToken`, or `Denied` if the chain is sound but has expired or been revoked.
        """
        return Authority(self._judge, self._judge.verify(chain, key), key)

    def authorize(
        self,
        chain: Chain | str | bytes,
        proof: str | bytes,
        method: str,
        params: dict[str, Any] | None = None,
        approvals: Approvals = (),
        *,
        defaults: dict[str, Any] | None = None,
    ) -> Decision:
        """Charge a remote caller's call, or raise `InvalidToken` or `Denied`. `proof` comes from `Chain.prove`.

        `defaults` is as for `Authority.authorize`.
        """
        verified = self._judge.admit(chain)
        params = {} if params is None else params
        if (refusal := self._judge.spend_proof(verified, proof, method, params)) is not None:
            raise Denied(refusal)
        decision = self._judge.decide(verified, method, params, defaults, approvals, charge=True)
        if not decision.allowed:
            raise Denied(decision)
        return decision

    def check(
        self,
        chain: Chain | str | bytes,
        method: str,
        params: dict[str, Any] | None = None,
        approvals: Approvals = (),
        *,
        defaults: dict[str, Any] | None = None,
    ) -> Decision:
        """What the holder of `chain` would be told. A dry run: it charges nothing and shows nobody to be the holder."""
        return self._judge.decide(self._judge.admit(chain), method, params, defaults, approvals, charge=False)

    def require_in_force(self, chain: Chain | str | bytes) -> None:
        """Raise `InvalidToken` or `Denied` unless the holder of `chain` could use it here and now."""
        if (refusal := self._judge.standing(self._judge.admit(chain))) is not None:
            raise Denied(refusal)

    def remaining(self, chain: Chain | str | bytes) -> list[Budget]:
        """What is left of each budget of `chain`."""
        return self._judge.remaining(self._judge.admit(chain))

    def explain(self, chain: Chain | str | bytes) -> str:
        """`Chain.explain`, with what is left of each budget and whether the chain is in force."""
        return self._judge.explain(self._judge.admit(chain))

    def authenticate(self, chain: Chain | str | bytes) -> Chain:
        """`chain`, if it really descends from a trusted root; else `InvalidToken`.

        It may be expired, revoked, meant for another audience or in a stranger's hands.
        """
        return self._judge.authenticate(chain)

    def update_roots(self, roots: Iterable[PublicKey]) -> None:
        """Trust exactly these roots from now on, also for authorities in use. What was revoked stays revoked."""
        self._judge.update_roots(_root_keys(roots))

    def update_revocations(self, signed_list: RevocationList | str | bytes) -> None:
        """Apply a trusted root's list from now on, also to authorities in use. An older one raises `InvalidToken`."""
        offered = signed_list if isinstance(signed_list, RevocationList) else RevocationList(signed_list)
        self._judge.update_revocations(content_of(offered))


def _root_keys(roots: Iterable[PublicKey]) -> frozenset[bytes]:
    keys = frozenset(strong_bytes(root, "a root") for root in as_list(roots, "roots"))
    if not keys:
        raise PolicyError("a verifier needs at least one root key to trust")
    return keys

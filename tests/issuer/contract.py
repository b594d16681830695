"""Puts a real issuer where the ledgers' contract tests expect a ledger.

Those tests make their own roots, clocks and ledger names. So the issuer is told to take theirs, and to take each
chain as logged. All else is as in use: HTTP, signatures, claims, bills and the database.
"""

from contextlib import closing
from functools import partial

from amla_caps._api.issuer_books import IssuerBooks
from amla_caps.client._counting import ask_ledger
from amla_caps.client._transport import Transport
from amla_caps.issuer import _policy, _service, _store
from amla_caps.issuer._counting import door
from tests.issuer.counted import count_at_the_issuer
from tests.issuer.harness import Home, InThread


class _Everything(tuple):
    def __contains__(self, _):
        return True


class StandIn:
    def __init__(self, folder, database, monkeypatch, stack):
        self.verifier, self._services = None, []
        start = _service.Service.__init__
        monkeypatch.setattr(_service.Service, "__init__", lambda *all: self._services.append(all[0]) or start(*all))
        monkeypatch.setattr(_service, "trust_in", self._trust)
        monkeypatch.setattr(door, "trust_in", self._trust)
        monkeypatch.setattr(door, "require_counted_here", lambda chain: None)
        monkeypatch.setattr(door, "require_recent", lambda signed_at, now: None)
        monkeypatch.setattr(_store.Store, "issued_to", lambda _, links: dict.fromkeys(links, ("alice", "key:0")))
        principal = _policy.Principal
        monkeypatch.setattr(_policy, "Principal", lambda *fields: principal(*fields[:3], _Everything()))

        home = count_at_the_issuer(Home(folder))
        self.place = database or str(home.path / "issuer.db")
        server = InThread(home, self.place)
        stack.callback(server.stop)
        [self._service] = self._services
        self._service._clock = self._service._desk._clock = lambda: self.verifier._judge.clock()
        self.transport = stack.enter_context(closing(Transport(server.url, home.keys["shop"], 60, 0, None)))

    def _trust(self, keys, audience):
        return self.verifier._judge.trust._replace(audience=audience, require_revocations=False)

    def serve(self, verifier, keys=None):
        """From now on the issuer counts for `verifier`, with the quota of its ledger, which stays empty.

        `keys` are those of the holders, for journalled calls that a test makes with no authority.
        """
        self.verifier, judge = verifier, verifier._judge
        self._service._database.ledger()._quota = verifier.ledger.quota
        admit, books = judge.admit, partial(IssuerBooks, partial(ask_ledger, self.transport), verifier.audience)
        judge.admit = lambda given, key=None: admit(given, key)._replace(books=books(key))
        decide = judge.decide

        def as_holder(verified, *arguments, ticket=None, **options):
            held = verified._replace(books=books(keys[str(verified.chain.holder)])) if ticket else verified
            return decide(held, *arguments, **options, **({"ticket": ticket} if ticket else {}))

        judge.decide = as_holder
        judge.ledger_id = lambda verified: verifier.ledger.id

from contextlib import ExitStack

import pytest

from amla_caps import Verifier, open_ledger
from amla_caps.client import IssuerClient
from tests.issuer.harness import Home, InThread, Process
from tests.postgres import postgres, postgres_url  # noqa: F401


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "issuer")


@pytest.fixture(scope="module")
def stopping():
    """uvicorn takes a moment to stop, so it is waited for once a module and not once a test."""
    servers = []
    yield servers
    for server in servers:
        server.stop()


@pytest.fixture
def started(stopping):
    servers = []
    yield lambda server: servers.append(server) or server
    for server in servers:
        server.stop(wait=False)
    stopping += servers


@pytest.fixture
def serve(home, started):
    return lambda **options: started(InThread(home, **options))


@pytest.fixture
def spawn(home, started):
    return lambda *arguments, **options: started(Process(home, *arguments, **options))


@pytest.fixture
def issuer(serve):
    return serve()


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.full)])
def database(request, home):
    return str(home.path / "issuer.db") if request.param == "sqlite" else request.getfixturevalue("postgres_url")


@pytest.fixture
def either(serve, database):
    """An issuer on each kind of database."""
    return serve(database=database)


@pytest.fixture
def client_of(home):
    """Makes clients that have no ledger of their own, and closes them afterwards. `who=None` has no credential."""
    with ExitStack() as stack:

        def connect(server, who="alice", **options):
            return stack.enter_context(IssuerClient(server.url, home.keys.get(who, who), **{"timeout": 60, **options}))

        yield connect


@pytest.fixture
def runner(home):
    with open_ledger(home.ledger) as ledger:
        yield Verifier([home.root], ledger=ledger)

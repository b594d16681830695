import pytest

from tests.postgres import postgres, postgres_url  # noqa: F401


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.full)])
def journal(request, tmp_path):
    return str(tmp_path / "runs.db") if request.param == "sqlite" else request.getfixturevalue("postgres_url")


@pytest.fixture
def file(tmp_path):
    """For what does not depend on the database."""
    return str(tmp_path / "runs.db")

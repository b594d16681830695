"""The issuer's client: from a URL and a credential to an `Authority` that stays fresh. It needs no FastAPI."""

try:
    import httpx  # noqa: F401
except ImportError:
    raise ImportError('the issuer\'s client needs httpx: run `pip install ".[client]"` in a clone of amla') from None

from ._async import AsyncIssuerClient
from ._client import IssuerClient
from ._transport import IssuerError

__all__ = ["AsyncIssuerClient", "IssuerClient", "IssuerError"]

"""An HTTP service that turns one policy file into short-lived chains. `amla_caps.client` talks to it."""

try:
    import fastapi  # noqa: F401
    import jwt  # noqa: F401
    import prometheus_client  # noqa: F401
    import uvicorn  # noqa: F401
except ImportError as error:
    raise ImportError(f'the issuer needs {error.name}: run `pip install ".[issuer]"` in a clone of amla') from None

from ._app import create_app
from ._credentials import new_api_key
from ._serve import serve
from ._setup import NewIssuer, explain_folder, init_folder, rotate_key

__all__ = ["NewIssuer", "create_app", "explain_folder", "init_folder", "new_api_key", "rotate_key", "serve"]

"""Without `ssl`, an https address would only be called an unknown type."""

from types import ModuleType


def amend(request: ModuleType) -> None:
    request.HTTPHandler.https_open = request.HTTPHandler.http_open
    request.HTTPHandler.https_request = request.HTTPHandler.http_request

"""Typed tools in the shapes of the filesystem, git, SQL, mail and shop tools that policies are written for."""

from dataclasses import dataclass, field
from typing import Literal

from typing_extensions import TypedDict


@dataclass
class Options:
    cc: list[str] = field(default_factory=list)
    bcc: list[str] = field(default_factory=list)


class Contact(TypedDict):
    name: str
    email: str


class Fs:
    def read_file(self, path: str, head: int | None = None) -> str:
        return ""

    def read_files(self, paths: list[str]) -> str:
        return ""

    def write_file(self, path: str, content: str) -> None: ...

    def move_file(self, source: str, destination: str) -> None: ...

    def delete(self, path: str) -> None: ...


class Git:
    def git_show(self, repo_path: str, revision: str = "HEAD") -> str:
        return ""

    def git_add(self, repo_path: str, files: list[str]) -> None: ...

    def git_push(self, repo_path: str, args: list[str]) -> None: ...


class Db:
    def query(self, sql: str) -> list:
        return []


class Mail:
    def send(self, to: list[str], subject: str, cc: list[str] | None = None, bcc: list[str] | None = None) -> None: ...

    def post(self, to: str, opts: Options) -> None: ...

    def find_contacts(self, name: str) -> list[Contact]:
        return [{"name": name, "email": "ann@example.com"}]


class Shop:
    def refund(self, amount: float, customer: str, speed: Literal["slow", "instant"] = "slow") -> None: ...

    def list_orders(self, limit: int = 100) -> list:
        return []


class Web:
    def fetch(self, url: str) -> str:
        return ""


TOOLS = [Fs(), Git(), Db(), Mail(), Shop(), Web()]

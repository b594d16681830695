"""The labels that come with files rather than with calls: a mount's, a snapshot's, and another sandbox's."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING

from amla_caps import AmlaError, Authority, PolicyError
from amla_caps._api.chain import signed_links

from .._context import current_call
from .._errors import CutOff, log_failure
from .._files import Folder
from .._files.mount import UNRECORDED, Facts, Parts

if TYPE_CHECKING:
    from .._history.audit import Trail


def declared(authority: Authority) -> set[str]:
    return {label.name for link in signed_links(authority.chain) for label in link.grant.labels}


def raised(authority: Authority) -> set[str]:
    return {name for name, is_raised in authority.labels().items() if is_raised}


class FileLabels:
    """Raises one sandbox's labels for what its files hold, and tells the audit log. Most sandboxes have none."""

    def __init__(self, authority: Authority, mounts: Mapping[str, Collection[str]]) -> None:
        known = declared(authority)
        for mount, names in mounts.items():
            for name in sorted({*names} - known):
                raise PolicyError(
                    f"the mount {mount} has the label {name!r}, which no link of the chain declares; "
                    f"it declares {', '.join(sorted(known)) or 'none'}"
                )
        self._own = self._authority = authority
        self._mounts = mounts
        self._unseen: set[str] = set()
        """The labelled mounts at which the present run has not looked yet. Between runs it is empty."""
        self._unlogged: tuple[list[str], str] | None = None
        self._trail: Trail | None = None

    def inherit(self, names: Iterable[str], origin: str) -> None:
        """Raises those of `names` that the chain declares. The next run's audit entries name `origin`."""
        if shared := sorted(declared(self._authority).intersection(names)):
            for name in shared:
                self._authority.raise_label(name)
            self._unlogged = shared, origin

    def watching(self, folders: Mapping[str, Folder]) -> dict[str, Folder]:
        return {
            mount: _Labelled(self, mount, folder) if mount in self._mounts else folder
            for mount, folder in folders.items()
        }

    def begin_run(self, authority: Authority, trail: Trail | None) -> None:
        """A resumed run's `authority` may have more links than its sandbox's."""
        self._unseen, self._trail, self._authority = {*self._mounts}, trail, authority
        if trail and self._unlogged:
            trail.labelled(*self._unlogged)
            self._unlogged = None

    def end_run(self) -> None:
        self._unseen, self._trail, self._authority = set(), None, self._own

    def before_look(self, mount: str) -> None:
        """What the host reads through `Sandbox.files` raises nothing, unless a tool reads it for the script."""
        if mount not in self._unseen:
            return
        if UNRECORDED.get() and not self._is_in_own_tool():
            return
        try:
            for name in self._mounts[mount]:
                self._authority.raise_label(name)
        except AmlaError as error:
            log_failure(f"the label of the mount {mount} could not be raised", error)
            raise CutOff("crash", f"{mount} cannot be read, because its label cannot be raised") from None
        self._unseen.discard(mount)
        if trail := self._trail:
            log = trail.labelled_by_tool if UNRECORDED.get() else trail.labelled
            log(sorted(self._mounts[mount]), "mount", mount)

    def _is_in_own_tool(self) -> bool:
        call = current_call()
        return call is not None and call.authority is self._authority


class _Labelled:
    """A mounted folder whose labels are raised before it gives any answer. A file's name is data too."""

    def __init__(self, labels: FileLabels, mount: str, folder: Folder) -> None:
        self._labels, self._mount, self._folder = labels, mount, folder

    def _opened(self) -> Folder:
        self._labels.before_look(self._mount)
        return self._folder

    def stat(self, parts: Parts) -> Facts | None:
        return self._opened().stat(parts)

    def list(self, parts: Parts) -> dict[str, Facts] | None:
        return self._opened().list(parts)

    def read(self, parts: Parts, offset: int, count: int) -> bytes:
        return self._opened().read(parts, offset, count)

"""Sorts a policy's entries into the fields of a link, and reads them back."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

from .._wire import link
from .._wire.cbor import Fields, without_unset
from .._wire.errors import PolicyError
from .._wire.rules import APPROVERS, ASK
from .._wire.showing import plain, show
from .declarations import Label, Source, declaration_from_fields, label_fields, source_fields
from .given import as_list
from .rules import RULE_CLASSES, Entry, RuleEntry, fields_of, rule_from_fields

Policy: TypeAlias = Iterable[Entry]
"""What `capabilities=` takes: `MethodCapability`, `Deny`, `Ask`, `SharedBudget`, `Source` and `Label` in any order."""


def as_entries(policy: object) -> list[Entry]:
    entries = as_list(policy, "capabilities")
    for each in entries:
        if not isinstance(each, Entry):
            raise PolicyError(
                "capabilities must be MethodCapability objects, or Deny, Ask, SharedBudget, Source or Label, "
                f"and one is {show(each)}"
            )
    return entries


def policy_fields(policy: object) -> Fields:
    """Those fields of a link that its policy decides. An ask may still lack its approvers."""
    entries = as_entries(policy)
    fields: Fields = {
        key: [fields_of(each) for each in entries if isinstance(each, RULE_CLASSES[kind])]
        for kind, key in link.RULE_FIELDS.items()
    }
    fields[link.SOURCES] = source_fields(each for each in entries if isinstance(each, Source))
    fields[link.LABELS] = label_fields(each for each in entries if isinstance(each, Label))
    return {key: value for key, value in fields.items() if value or key == link.CAPABILITIES}


def entries_of(fields: Fields) -> list[Entry]:
    """The reverse of `policy_fields`. Other fields are passed over. Raises `PolicyError` for a malformed entry."""
    entries: list[Entry] = [
        rule_from_fields(kind, each) for kind, key in link.RULE_FIELDS.items() for each in fields.get(key, ())
    ]
    entries += [declaration_from_fields(Source, each) for each in fields.get(link.SOURCES, ())]
    return entries + [declaration_from_fields(Label, each) for each in fields.get(link.LABELS, ())]


def read_policy_fields(fields: object) -> list[Entry]:
    """`entries_of`, for a map from outside that must hold nothing else."""
    keys = (*link.RULE_FIELDS.values(), link.SOURCES, link.LABELS)
    if type(fields) is not dict or not all(
        type(key) is int and key in keys and type(fields[key]) is list for key in fields
    ):
        raise PolicyError("expected a map of a link's rules, sources and labels")
    return entries_of(fields)


def with_host(entry: RuleEntry, host: bytes | None) -> Entry:
    """An ask that names no approver, with the host for its approver."""
    if host is None:
        raise PolicyError(
            f"the ask for {plain(entry.name)} names no approvers. They may be left out only where the chain stays in "
            "the host's own process, as with capabilities=, delegate and --policy"
        )
    return rule_from_fields(ASK, without_unset({**fields_of(entry), APPROVERS: [host]}))

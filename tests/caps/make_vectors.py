"""Writes specs/vectors: `python -m tests.caps.make_vectors`. The vectors themselves are in the vectors_* modules."""

import json
from pathlib import Path

from tests.caps import (
    forge,
    vectors_calls,
    vectors_conversations,
    vectors_fields,
    vectors_renewal,
    vectors_rules,
    vectors_state,
    vectors_tests,
    vectors_tokens,
)

FOLDER = Path(__file__).parents[2] / "specs" / "vectors"
KEYS = [
    "root",
    "second root",
    "stranger",
    "approver",
    "second approver",
    "sibling",
    *(f"holder {n}" for n in range(33)),
]


def files():
    groups = {
        "tokens": vectors_tokens.vectors(),
        "calls": vectors_calls.vectors(),
        "budgets": vectors_state.budgets(),
        "approvals": vectors_state.approvals(),
        "proofs": vectors_state.proofs(),
        "revocations": vectors_state.revocations(),
        "fields": vectors_fields.vectors(),
        "tests": vectors_tests.vectors(),
        "rules": vectors_rules.vectors(),
        "conversations": vectors_conversations.vectors(),
        "renewals": vectors_renewal.renewals(),
        "run-approvals": vectors_renewal.run_approvals(),
    }
    keys = {name: {"seed": forge.seed(name).hex(), "public": forge.public_text(name)} for name in KEYS}
    found = {"keys.json": json.dumps(keys, indent=1) + "\n"}
    for name, vectors in groups.items():
        found[f"{name}.json"] = '{"version": 1, "vectors": [\n' + ",\n".join(map(_layout, vectors)) + "\n]}\n"
    return found


def _layout(vector):
    """One line for the setting and one for each action, so that a change shows as a small difference."""
    setting = json.dumps({key: value for key, value in vector.items() if key != "actions"})
    return f'{setting[:-1]}, "actions": [\n  ' + ",\n  ".join(map(json.dumps, vector["actions"])) + "]}"


if __name__ == "__main__":
    for name, content in files().items():
        (FOLDER / name).write_bytes(content.encode())

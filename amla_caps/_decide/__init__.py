"""The trust decision. Its step numbers are those of specs/token.md and specs/authorization.md.

| File | Steps |
|---|---|
| `chain.py` | 5 to 11, C2 and L3 to L4: whether a chain is genuine, meant for this verifier, and in force |
| `call.py` | C1 to C5 and R2 to R5: whether a call is allowed, and what it costs |
| `plan.py` | Which rules of a chain bear on a method, and where their budgets are counted |
| `constraints.py`, `arguments.py` | Whether the arguments pass a constraint, and what its path finds in them |
| `statements.py` | Whether a proof or an approval is sound |
| `facts.py` | The plain data that goes in and comes out |

Invariants:
- Every function is pure. None reads a clock, a file or a ledger, keeps anything, or words a message.
- No link is compared with its parent. Each judges the call by itself, and the call needs them all.
- Nothing here says "allowed". The best answer is a `Bill`, and the call is allowed once a ledger has charged it.
"""

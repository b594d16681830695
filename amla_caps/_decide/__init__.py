"""The trust decision. Its step numbers are those of specs/token.md and specs/authorization.md.

| File | Steps |
|---|---|
| `chain.py` | 5 to 11, C2 and L3 to L4: whether a chain is genuine, meant for this verifier, and in force |
| `call.py` | C1 to C5 and R2 to R5: whether a call is allowed. Start here |
| `plan.py`, `work.py` | Which rules of a chain bear on a method, and how much work it is to judge a call by them |
| `constraints.py`, `arguments.py` | Whether the arguments meet a constraint, and what its path finds in them |
| `operators.py`, `verdicts.py`, `places.py`, `links.py` | Whether one value passes, fails or leaves a doubt |
| `prices.py`, `rows.py` | How a rule can be paid, and in which rows of the ledger |
| `sources.py` | What the checks and sources must be asked, and what a result adds to the sources |
| `statements.py` | Whether a proof or an approval is sound |
| `claims.py` | The same bills, as an issuer that keeps the ledger makes them from what a runner claims |
| `facts.py` | The plain data that goes in and comes out |

`_api/judge.py` calls `call.judge`. If that gives questions, it asks the checks, has `_api/books.py` read the rows
that `sources.rows_that_answer` names, and calls it again with the answers. `books.py` then charges the bill.

Step C4 leaves a `Tally` for each rule that holds or is in play: the sums and `by` value that it takes from the call.
Step C5 must be atomic, so its rows are not checked here one by one. `call.price` turns the tallies into a `Bill` of
demands, and `ledger.bill.choose` meets each with the first of its payments that is open and fits:

| Demand of | Its payments |
|---|---|
| each link | one for each capability that holds, made of its budgets' debits and maybe an approval's |
| a restriction in play | first a free one for each label in its `after`, open while that label is not raised. Then |
| | none for a deny, one for each usable approval for an ask, and its debits for a shared budget |
| the call's labels | one, which raises them |

If some demand cannot be met, nothing is charged, and `prices.why_unpaid` says which row of C5 that was.
A journalled call's bill has a `Once`, named by a hash of its run, its number and its arguments. With that, `choose`
leaves out what an earlier try added, and `ledger.bill.still_due` does not add it again.

Invariants:
- Every function is pure. None reads a clock, a file or a ledger, keeps anything, or words a message.
- No link is compared with its parent. Each judges the call by itself, and the call needs them all.
- Nothing here says "allowed". The best answer is a `Bill`, and the call is allowed once that is paid.
  One that costs nothing is paid without a ledger.
"""

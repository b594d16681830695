"""The issuer as ledger. specs/issuer-ledger.md is its protocol.

| File | Job |
|---|---|
| `messages.py` | The bodies of its requests and answers |
| `door.py` | Who is asking about which chain, and whether they may, and how often. It needs no database |
| `jobs.py` | What each request reads and writes, worked out by `_decide` |
| `desk.py` | Does the jobs that arrive together in one transaction, for chains that are in the log and in force |
"""

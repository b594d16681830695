"""The journal (specs/journal.md): what lets a run wait for a person, or be killed, and go on in another process.

| File | Job |
|---|---|
| `store.py`, `locks.py` | The database of runs, and who may go on with each |
| `events.py` | The form of a run's events, and `Past`, which is what they amount to |
| `writer.py` | Adds the events of a live run, and says when they must be on disk |
| `catching_up.py` | Replays a `Past` into the step loop |

Invariants:
- A step is on disk before a call that it asked for is charged, so a resumed script asks for that very call again.
- A call is on disk before its tool starts, and its result before the script sees it.
- Only the holder of a run's lock writes to it, and a write fails if anyone else has written since that holder read.
"""

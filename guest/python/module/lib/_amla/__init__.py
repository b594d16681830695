"""What makes CPython a language of the sandbox: runs, tools, child processes and the `sqlite3` command."""

import atexit
import time

from .amended import atexit as _amended_atexit
from .amended import time as _amended_time

# These two are built in, so the library's importer never sees them.
_amended_atexit.amend(atexit)
_amended_time.amend(time)

"""What makes CPython a language of the sandbox: runs, tools, child processes and the `sqlite3` command."""

"""The `sqlite3` command."""

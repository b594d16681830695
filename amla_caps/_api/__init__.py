"""The classes that users hold. They keep state, do the I/O, and leave every decision to `_decide`."""

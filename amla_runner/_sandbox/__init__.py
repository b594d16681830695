"""`Sandbox`, `Run`, and the driver that runs a script in real time."""

"""What is kept of runs: the audit log, recordings and snapshots."""

"""Bytes, signatures and the immutable forms of all that is signed. Nothing here knows what a call may do."""

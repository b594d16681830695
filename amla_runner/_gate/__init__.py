"""The way from a call to its tool: convert, judge, seek approval, log, call. It needs no guest."""

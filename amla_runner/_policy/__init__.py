"""Help for whoever writes a policy: checking it, drafting it, and trying it on a log. Nothing here decides a call."""

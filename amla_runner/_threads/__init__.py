"""The runner's own threads, and the stack that the guest needs."""

from .inbox import Inbox
from .stacks import on_large_stack, stack_size
from .workers import SIGNAL_SLICE, background_loop, spawn

__all__ = ["SIGNAL_SLICE", "Inbox", "background_loop", "on_large_stack", "spawn", "stack_size"]

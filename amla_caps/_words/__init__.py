"""Explanations and denial messages, made from facts. Nothing here decides anything."""

"""Calls the configured language model with a prompt, and validates its reply."""

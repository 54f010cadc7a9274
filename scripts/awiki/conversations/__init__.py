"""Conversations: read from each host, sanitized, and stored as a transcript and a summary page."""

"""Curation of conversations and code into pages: background jobs, drafts and proposals."""

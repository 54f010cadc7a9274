"""Retrieving and ranking pages and passages, for searches and for the context of hooks."""

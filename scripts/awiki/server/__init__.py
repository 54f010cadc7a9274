"""Serves a vault over HTTP with bearer tokens, and over MCP."""

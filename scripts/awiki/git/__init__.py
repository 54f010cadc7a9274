"""Commits each operation to git, and syncs a vault between machines with push and pull."""

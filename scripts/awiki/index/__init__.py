"""The index: a SQLite cache of the vault, updated from file stats before each query."""

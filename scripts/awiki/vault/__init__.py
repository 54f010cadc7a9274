"""A vault on disk: locating it, its settings and paths, transactions, and its job queue."""

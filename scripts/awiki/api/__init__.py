"""The Python API: the `Wiki` class, the table of operations, the router and the client."""

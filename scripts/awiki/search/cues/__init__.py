"""Finding the pages for a tool call, by the paths, commands and errors that they name.

A silent tool hook loads `table`, `matching` and their imports, which must not import `re`.
"""

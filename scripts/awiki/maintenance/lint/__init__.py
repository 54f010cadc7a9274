"""Vault checks. To add one, write its function in a `*_rules` module and list it in `rules`."""

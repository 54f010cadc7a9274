"""The steps of `install.sh` and `awiki init`. Importing them needs only the standard library."""

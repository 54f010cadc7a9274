"""The checks that tools/validate.py runs, one per module."""

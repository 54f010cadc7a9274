"""The supported coding agents (hosts), one module each, and awiki's installation in them.

The prompt hook loads this package, so this file must import nothing.
"""

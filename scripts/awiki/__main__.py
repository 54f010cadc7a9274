"""`python -m awiki`, which is equivalent to the `awiki` command."""

from awiki.cli.dispatch import launch

launch()

"""The browser interface of `awiki ui` and `awiki serve`."""

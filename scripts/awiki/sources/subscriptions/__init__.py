"""External sources that a vault subscribes to: the registry, mirrors and X accounts."""

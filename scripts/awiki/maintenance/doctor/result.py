"""The result type that every check yields."""

from collections.abc import Callable

from awiki.core.record import Record

OK, WARNING, ERROR = "ok", "warning", "error"


class CheckResult(Record):
    """`remedy` tells the user what to do. `apply_fix` does it, if that needs no confirmation."""

    status: str
    message: str
    remedy: str = ""
    apply_fix: Callable[[], object] | None = None


def split_remedy(message: str) -> tuple[str, str]:
    """Split a validation `message` of the form "problem; remedy". The remedy may be empty."""
    problem, _, remedy = message.partition("; ")
    return problem, remedy

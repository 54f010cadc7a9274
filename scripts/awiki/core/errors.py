"""Expected failures and warnings. Each message states what failed and the next step."""

# The exit status after SIGINT.
EXIT_INTERRUPTED = 130


class AwikiError(Exception):
    """An expected failure. Commands print it on one line and exit with `status`.

    `message` states what failed and `hint` the next step; `str()` gives "message; hint". If `hint`
    is omitted, it is the part of `message` after the first "; ", which is also how a 0.1.0 server
    sends it.
    """

    status = 1

    def __init__(self, message: str = "", *, hint: str = "") -> None:
        super().__init__(f"{message}; {hint}" if hint else message)
        if not hint:
            message, _, hint = message.partition("; ")
        self.message = message
        self.hint = hint


class UsageError(AwikiError):
    """An argument, or a combination of arguments, is invalid."""

    status = 2


class ForbiddenError(AwikiError):
    """The server does not permit the request for the caller's token."""


class NotFoundError(AwikiError):
    """No vault, page or section has the requested name."""


class ConflictError(AwikiError):
    """The operation would overwrite content that the caller has not read."""


class BusyError(AwikiError):
    """Another process held a required resource for longer than the timeout."""


class FormatError(AwikiError):
    """A file or message does not have the expected format."""


class MissingPackageError(AwikiError):
    """The Python package `package`, which the requested feature needs, is not installed."""

    def __init__(self, package: str) -> None:
        super().__init__(
            f"this needs the Python package {package}",
            hint=f"run ./install.sh, or: python3 -m pip install {package}",
        )


class Notice(UserWarning):
    """An input was skipped or ignored, and the operation continued."""


def issue_notice(message: str) -> None:
    """Issue `message` as a `Notice` warning."""
    import warnings

    warnings.warn(message, Notice, stacklevel=2)


def describe_error(error: Exception) -> str:
    """Return the message of `error`, without the `[Errno 13]` prefix of an `OSError`."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)

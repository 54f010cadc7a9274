"""Command output: results on stdout, diagnostics on stderr."""

import sys

from awiki.core import json_codec

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

# C0 and C1 control characters except tab and LF. Stored text could otherwise inject terminal
# escape sequences.
_CONTROL_REPLACEMENTS = dict.fromkeys({*range(32), *range(127, 160)} - {9, 10}, "\ufffd")


def replace_control_characters(text: str) -> str:
    """Return `text` with each control character except tab and LF replaced by U+FFFD."""
    return text if text.isprintable() else text.translate(_CONTROL_REPLACEMENTS)


def print_json(value: object) -> None:
    """Print `value`, which may contain records, as one line of JSON."""
    print(json_codec.encode_json(value, default=lambda record: record.as_dict()))


def print_result(as_json: bool, value: object, lines: Iterable[str]) -> int:
    """Print `value` as JSON if `as_json`, or else `lines` as text. Return exit status 0."""
    if as_json:
        print_json(value)
    else:
        for line in lines:
            print(replace_control_characters(line))
    return 0


def print_warning(message: str) -> None:
    print(f"awiki: {replace_control_characters(message)}", file=sys.stderr)


def ask_confirmation(question: str) -> bool:
    """Ask the yes-or-no `question` on stderr. Return False if stdin is not a terminal."""
    if not sys.stdin.isatty():
        return False
    print(f"{replace_control_characters(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def report_write(
    operation_id: str, redacted: Iterable[str] = (), warnings: Iterable[str] = ()
) -> str:
    """Print a write's `redacted` secret kinds and `warnings` on stderr.

    Return the suffix " (id ...)" that shows `operation_id` for `awiki undo`, or "" if it is empty.
    """
    if kinds := ", ".join(redacted):
        print_warning(f"secrets were redacted: {kinds}")
    for warning in warnings:
        print_warning(warning)
    return f" (id {operation_id})" if operation_id else ""

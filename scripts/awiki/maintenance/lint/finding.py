"""The findings that lint rules report."""

import shlex
from collections.abc import Callable

from awiki.core.record import Record
from awiki.markdown import escape
from awiki.markdown.note import Note

ERROR, WARNING, INFO = SEVERITIES = ("error", "warning", "info")

# Returns the text of a note with the fixable findings of one rule fixed.
type NoteFixer = Callable[[Note], str]


class Finding(Record):
    """One problem. `target` is spelled as in the note, and `message` states the fix.

    `line` is 1-based. `fixable` is whether `lint --fix` can fix it.
    """

    code: str
    severity: str
    path: str
    line: int
    target: str
    message: str
    fixable: bool = False

    path_fields = ("path",)

    @property
    def identity(self) -> str:
        """A key that is stable between runs, because it excludes `line` and `message`.

        Repeated occurrences of a problem in one note share a key.
        """
        return "\t".join((self.code, self.severity, self.path, self.target))


def format_command(*arguments: str) -> str:
    """Return `awiki` with shell-quoted `arguments`, as a code span for a finding's message."""
    return escape.format_code_span(shlex.join(("awiki", *arguments)))

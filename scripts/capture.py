"""Append one exchange to the day's chronicle, which is as private as a transcript.

Without --user and --assistant, stdin is a JSON object with `user` and `assistant`
(or `user_message` and `assistant_message`).
"""

import json
import os
import sys

from awiki import Wiki
from awiki.cli import stdin
from awiki.cli.command import Arguments, Parser
from awiki.cli.output import print_result, report_write
from awiki.core import projects
from awiki.core.errors import FormatError

_STDIN_FORMAT_ERROR = 'stdin must be a JSON object such as {"user": "...", "assistant": "..."}'

parser = Parser(
    "capture", __doc__, 'awiki capture --user "Which port?" --assistant "Staging listens on 8443."'
)
parser.add_argument("--user", metavar="TEXT", help="what the user said")
parser.add_argument("--assistant", metavar="TEXT", help="what the assistant answered")
parser.add_argument("--project", help="the project (that of the working directory)")


def _read_messages() -> list[str]:
    """Return the user's and the assistant's message from the JSON object on stdin."""
    try:
        payload = json.loads(stdin.read_bytes())
    except (ValueError, RecursionError) as error:
        raise FormatError(f"{_STDIN_FORMAT_ERROR}: {error}") from None
    fields = payload if isinstance(payload, dict) else {}
    texts = [fields.get(key, fields.get(f"{key}_message")) for key in ("user", "assistant")]
    if texts == [None, None] or not all(isinstance(text, str | None) for text in texts):
        raise FormatError(_STDIN_FORMAT_ERROR)
    return [text or "" for text in texts]


@parser.define_main
def main(args: Arguments) -> int:
    texts = [args.user, args.assistant]
    user, assistant = _read_messages() if texts == [None, None] else (text or "" for text in texts)
    project = projects.get_project_name(os.getcwd()) if args.project is None else args.project
    result = Wiki(args.vault).capture(user, assistant, project=project)
    line = f"captured in {result.path}{report_write(result.id, result.redacted)}"
    return print_result(
        args.json, result, [line if result.id else "All of it was private; nothing is kept."]
    )


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

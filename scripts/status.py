"""Show what the vault holds and what awiki last did to it."""

import sys

from awiki import Wiki
from awiki.cli.command import Arguments, Parser
from awiki.cli.vault_reports import report_each_vault

parser = Parser("status", __doc__, "awiki status")


def describe_status(wiki: Wiki) -> tuple[object, list[str], int]:
    status = wiki.status()
    entry = status.last_activity
    last_activity = f"{entry.time} {entry.action} {entry.detail}" if entry else "none"
    lines = [
        f"vault: {status.vault}{' (adopted)' if status.adopted else ''}",
        f"pages: {status.pages}",
        *(f"  {topic}: {count}" for topic, count in status.topics.items()),
        f"sources: {status.sources}",
        f"conversations: {status.sessions}",
        f"private notes: {status.private}",
        f"notes that could not be read whole: {status.problems}",
        f"embedding model: {status.embedding_model or 'none'}",
        f"last activity: {last_activity}",
        *filter(None, [status.jobs]),
    ]
    return status, lines, 0


@parser.define_main
def main(args: Arguments) -> int:
    return report_each_vault(Wiki(args.vault).each(), args.json, describe_status)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

"""The output of `awiki --help`: every command with its summary, grouped by task."""

from collections.abc import Mapping

# In display order, with the most frequently used first. Add each new command to one group.
COMMAND_GROUPS = {
    "Daily use": "search show save ingest recall list handoff status undo ui",
    "Organize pages": "link graph rename delete tag pin unpin schema",
    "Store and distill conversations": "sync ingest-conversation capture adapt curate",
    "Keep sources up to date": "reingest raw refs source follow",
    "Check and maintain the vault": "doctor lint index janitor schedule worker log traces",
    "Share between machines": "git push pull serve token",
    "Set up vaults and agents": "init import vault config skills hook mcp guide context completion",
}


def render_overview(summaries: Mapping[str, str]) -> str:
    """Return the help text for `summaries`, which maps each installed command to its summary.

    Commands that are in none of `COMMAND_GROUPS` are listed last, under "Other".
    """
    remaining = dict(summaries)
    groups = {
        heading: {name: remaining.pop(name) for name in names.split() if name in remaining}
        for heading, names in COMMAND_GROUPS.items()
    }
    lines = ["usage: awiki [--vault NAME|PATH] COMMAND [ARGUMENTS]"]
    for heading, commands in (groups | {"Other": remaining}).items():
        if commands:
            lines += ["", f"{heading}:"]
            lines += [f"  {name:<20} {summary}" for name, summary in commands.items()]
    return "\n".join(
        [*lines, "", "`awiki COMMAND --help` shows a command's options and an example."]
    )

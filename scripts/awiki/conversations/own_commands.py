"""Recognizing the tool calls that run awiki.

Their output quotes pages. A copy in a transcript would outlive `private: true` and a purge.
"""

import re
from functools import cache

from awiki.core import app_directories

# Hosts prefix an MCP tool with the server's name, which the user chooses.
_MCP_TOOL_NAME = re.compile(
    r"(?i)awiki|agent[-_]wiki|(?<![a-z])memory_(?:search|recall|read|save|capture|curate|stats)$"
)
# The program, its options and the word after them, which is group 1. Backslashes and commas occur
# where the command is a string or an array inside a script.
_INVOCATION = re.compile(
    r"""(?<![\w.-])(?:awiki|aw)(?:\.exe|\.cmd)?(?=[\\"',]*\s+"""
    r"""(?:--vault[=\s]\s*(?:'[^']{0,999}'|\\?"[^"]{0,999}"|\S+)\s+)?["']?([a-z]+))"""
)
# The commands whose arguments or standard input are the text of a page.
_TEXT_COMMANDS = ("save", "handoff", "capture")
_list_command_names = cache(app_directories.list_commands)


def summarize_call(tool_name: str, arguments: str) -> str | None:
    """Return `arguments` without the text of a page, or None if the call does not run awiki."""
    if _MCP_TOOL_NAME.search(tool_name):
        return "…" if tool_name.endswith((*_TEXT_COMMANDS, "curate")) else arguments
    commands = [name for name in _INVOCATION.findall(arguments) if name in _list_command_names()]
    if not commands:
        return None
    has_page_text = any(command in _TEXT_COMMANDS for command in commands)
    return "; ".join(f"awiki {name} …" for name in commands) if has_page_text else arguments

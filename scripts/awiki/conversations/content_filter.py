"""Removal of text that is never stored: `<private>` spans, and spans injected by hooks or hosts."""

import re

from awiki.markdown import private_spans

_HOST_WRAPPERS = (
    "hook_context|session_context|system[-_]reminder|user-prompt-submit-hook|task-notification"
    "|local-command-(?:stdout|stderr|caveat)|ide_(?:opened_file|selection|diagnostics)"
)
# Group 1 is the slash of a closing tag, and group 2 the tag name.
_TAG = re.compile(rf"(?i)<(/?)(awiki-[\w-]{{1,40}}|{_HOST_WRAPPERS})(?:\s[^<>]{{0,999}})?>")


def remove_filtered_spans(text: str) -> str:
    """Return `text` without private and injected spans."""
    return private_spans.remove_private_spans(_remove_injected_spans(text)) if "<" in text else text


def _remove_injected_spans(text: str) -> str:
    """Return `text` without the spans that hooks and hosts injected, which do not nest.

    An unclosed span extends to the end of `text` if its tag starts a line. Any other unpaired tag
    is treated as prose about the tag, and is kept.
    """
    tags = list(_TAG.finditer(text))
    last_closing_offsets = {tag[2].lower(): tag.start() for tag in tags if tag[1]}
    kept_parts, offset, open_name = [], 0, ""
    for tag in tags:
        is_closing, name = tag[1], tag[2].lower()
        if open_name:
            if is_closing and name == open_name:
                open_name, offset = "", tag.end()
        elif not is_closing and (
            last_closing_offsets.get(name, 0) > tag.start()
            or text[tag.start() - 1 : tag.start()] in ("", "\n")
        ):
            kept_parts.append(text[offset : tag.start()])
            open_name = name
    return "".join(kept_parts) + ("" if open_name else text[offset:])

"""Escaping text so that Obsidian renders it literally."""

import re

_FENCE = re.compile(r"[ \t]*(`{3,}(?!.*`)|~{3,})(.*)")
# Obsidian and its plugins execute code blocks in other languages, such as `query` and `dataviewjs`.
_SAFE_LANGUAGE = re.compile(
    "bash|sh|shell|console|python|py|js|javascript|ts|typescript|[jt]sx|json|ya?ml|toml|sql|go"
    "|rust|java|kotlin|swift|c|cpp|csharp|ruby|php|html|css|xml|diff"
)
# A code span is preserved only if it would also be harmless as prose, so it does not matter how
# Obsidian pairs the backticks. Dataview executes a span that starts with `=` or `$=`.
_ACTIVE_SYNTAX = re.compile(
    r"(?m)(?=[\\`#\[<$%~])(?:"
    r"(?P<safe>\\[!-/:-@\[-`{-~]|`(?![ ]*\$?=)(?:[^`\n\[\]<#%$]|\[\w*\](?![(\[\]]))++`(?!`))"
    r"|(?P<heading>^#{1,6}(?= ))"
    r"|[`\[<$]|(?<![^\W_])#|%(?=%)|~(?=~~))"
)


def escape_markdown(text: str) -> str:
    """Return `text` with its active syntax escaped and its code blocks closed. Idempotent.

    Headings become level 4, which is below the headings of a transcript.
    """
    text = escape_templater_tags(text)
    if "```" not in text and "~~~" not in text:
        return _escape_prose(text)
    blocks: list[str] = []
    lines: list[str] = []
    open_fence = language = ""
    for text_line in text.split("\n"):
        match = _FENCE.match(text_line)
        if match and not open_fence:
            blocks.append(_escape_prose("\n".join(lines)).strip("\n"))
            lines, open_fence = [], match[1]
            language = match[2].strip() if _SAFE_LANGUAGE.fullmatch(match[2].strip()) else ""
        elif match and match[1].startswith(open_fence) and not match[2].strip():
            blocks.append(format_code_block("\n".join(lines), language))
            lines, open_fence = [], ""
        else:
            lines.append(text_line)
    tail = "\n".join(lines)
    blocks.append(
        format_code_block(tail, language) if open_fence else _escape_prose(tail).strip("\n")
    )
    return "\n\n".join(filter(None, blocks))


def escape_line(text: str) -> str:
    """Return `text` escaped and joined into one line, for use after other text on that line."""
    return _escape_prose(" " + " ".join(escape_templater_tags(text).split()))[1:]


def escape_templater_tags(text: str) -> str:
    """Return `text` with a zero-width space in each `<%`.

    The Templater plugin executes `<% ... %>` in a new file, even inside a code block.
    """
    return text.replace("<%", "<\u200b%")


def _escape_prose(text: str) -> str:
    return _ACTIVE_SYNTAX.sub(_escape_match, text)


def _escape_match(match: re.Match[str]) -> str:
    return match["safe"] or ("####" if match["heading"] else "\\" + match[0])


def format_code_span(text: str) -> str:
    """Return `text` as a single-line code span."""
    text = " ".join(text.splitlines())
    backticks = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{backticks} {text} {backticks}" if "`" in text else f"`{text}`"


def format_code_block(text: str, language: str = "") -> str:
    """Return `text` as a `language` code block, with a fence longer than any that it contains."""
    fence = "`" * (max(map(len, re.findall("```+", text)), default=2) + 1)
    return f"{fence}{language}\n" + text.rstrip("\n") + f"\n{fence}"


def escape_inline_text(text: str) -> str:
    """Return `text` on one line, with link, tag, comment, math and table syntax escaped."""
    return re.sub(r"[\\`\[\]<|$*]|(?<!\S)#|%(?=%)|(?<=<)%", r"\\\g<0>", " ".join(text.split()))

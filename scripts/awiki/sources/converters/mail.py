"""Converting an e-mail message to Markdown: its subject, its main headers and its body."""

import email
import email.policy
import re
from collections.abc import Iterator
from email.message import EmailMessage
from itertools import groupby
from typing import cast

from awiki.core.errors import FormatError
from awiki.sources import charsets, decoding, webpage
from awiki.sources.converters.html_builder import build_code_block, wrap_html, wrap_text

_DISPLAYED_HEADERS = ("From", "To", "Cc", "Date")
_PATCH_START = re.compile(r"(?m)^(?:diff --git |--- \S.*\n\+\+\+ \S)")
_PREFORMATTED_LINE = re.compile(r"(?m)^(?:\t| {2,})(?![-*•] |\d+[.)] )\S")
_MAX_QUOTE_DEPTH = 20


def convert_message(data: bytes) -> tuple[str, str]:
    """Return the message `data` as Markdown, and the decoded text of all its headers and parts."""
    try:
        data = data.removeprefix(b"\xef\xbb\xbf").lstrip()
        message = email.message_from_bytes(data, policy=email.policy.default)
        if not any(name in message for name in ("Subject", *_DISPLAYED_HEADERS)):
            raise FormatError("the file is not an e-mail message: it has no Subject, From or To")
        blocks = [block.strip("\n") for block in _render_message(message, "h1") if block.strip()]
        texts = [text for part in message.walk() for text in _list_texts(part)]
    # The header parser raises these for some malformed addresses and parameters.
    except (ValueError, LookupError, AttributeError, TypeError, RecursionError) as error:
        raise FormatError(f"the e-mail message is damaged ({error!r})") from None
    return "\n\n".join(blocks) + "\n", "\n".join(texts)


def _list_texts(part: EmailMessage) -> Iterator[str]:
    yield from (f"{name}: {value}" for name, value in part.items())
    yield _get_payload(part).decode(errors="replace")


def _get_payload(part: EmailMessage) -> bytes:
    return cast(bytes | None, part.get_payload(decode=True)) or b""


def _render_message(message: EmailMessage, heading_tag: str) -> Iterator[str]:
    headers = "".join(
        wrap_text("li", f"{name}: {message[name]}") for name in _DISPLAYED_HEADERS if message[name]
    )
    heading = wrap_text(heading_tag, message.get("Subject", ""))
    yield webpage.convert_document(heading + wrap_html("ul", headers))
    yield from _render_part(message)


def _render_part(part: EmailMessage) -> Iterator[str]:
    """Yield the Markdown of `part`. An attachment, other than a message, is only named."""
    content_type = part.get_content_type()
    children = cast(list[EmailMessage], part.get_payload()) if part.is_multipart() else []
    if content_type == "message/rfc822" and children:
        yield from _render_message(children[0], "h2")
    elif content_type == "multipart/alternative":
        # Alternatives are ordered from the plainest to the richest.
        bodies = (child for child in reversed(children) if child.get_body(("html", "plain")))
        renderings = (list(_render_part(body)) for body in bodies)
        yield from next(filter(any, renderings), ())
    elif children:
        for child in children:
            yield from _render_part(child)
    elif part.is_attachment() or content_type not in ("text/plain", "text/html"):
        label = f"Attachment: {part.get_filename() or 'unnamed'} ({content_type})"
        yield webpage.convert_document(wrap_text("p", label))
    elif content_type == "text/html":
        yield webpage.convert_document(_decode_part(part))
    else:
        text = _decode_part(part)
        if str(part.get_param("format")).lower() == "flowed":
            text = _unwrap_flowed_text(text, str(part.get_param("delsp")).lower() == "yes")
        patch = _PATCH_START.search(text)
        patch_html = build_code_block(text[patch.start() :], "diff") if patch else ""
        prose = text[: patch.start()] if patch else text
        yield webpage.convert_document(_build_text_html(prose.split("\n")) + patch_html)


def _decode_part(part: EmailMessage) -> str:
    """Return the text of `part`. The encoding is detected if the declared one does not apply."""
    payload, label = _get_payload(part), part.get_content_charset("")
    encoding = charsets.find_declared_encoding(payload, label, is_html=False) or label
    try:
        text = decoding.decode_text(payload, encoding)[0]
    except FormatError:
        text = decoding.decode_text(payload)[0]
    return decoding.normalize_text(text)


def _unwrap_flowed_text(text: str, is_space_deleted: bool) -> str:
    """Join the lines of `text` that end in a space, which is a soft line break in RFC 3676."""
    segments, continued_prefix = [], None
    for line in text.split("\n"):
        content = line.lstrip(">")
        prefix, content = line[: len(line) - len(content)], content.removeprefix(" ")
        is_flowed = content.endswith(" ") and content != "-- "
        if prefix != continued_prefix:
            segments.append(f"\n{prefix} " if prefix else "\n")
        segments.append(content[:-1] if is_flowed and is_space_deleted else content)
        continued_prefix = prefix if is_flowed else None
    return "".join(segments)


def _build_text_html(lines: list[str], quote_depth: int = 0) -> str:
    """Return plain text `lines` as paragraphs, quotations and, where indented, code blocks."""
    elements = []
    for is_quoted, group in groupby(lines, lambda line: line.startswith(">")):
        if is_quoted and quote_depth < _MAX_QUOTE_DEPTH:
            quoted_lines = [line[1:].removeprefix(" ") for line in group]
            elements.append(
                wrap_html("blockquote", _build_text_html(quoted_lines, quote_depth + 1))
            )
            continue
        for paragraph in re.split(r"\n(?:[ \t]*\n)+", "\n".join(group).strip("\n")):
            is_code = _PREFORMATTED_LINE.search(paragraph)
            elements.append(build_code_block(paragraph) if is_code else wrap_text("p", paragraph))
    return "".join(elements)

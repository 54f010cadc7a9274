"""Preparing stored text for a model prompt: wrapping it as data, and estimating its tokens."""

import re

from awiki.core import templates

# Inclusive ranges of code points that render as nothing, and can encode a message: controls,
# zero-width and bidirectional marks, fillers, variation selectors and Unicode tags.
_INVISIBLE_RANGES = (
    *((0x00, 0x08), (0x0E, 0x1F), (0x7F, 0x9F), (0x115F, 0x1160), (0x180E, 0x180E)),
    *((0x200B, 0x200B), (0x200E, 0x200F), (0x202A, 0x202E), (0x2060, 0x206F), (0x3164, 0x3164)),
    *((0xFE00, 0xFE0D), (0xFEFF, 0xFEFF), (0xFFF9, 0xFFFB), (0xE0000, 0xE0FFF)),
)
# A single one of these affects how Persian, Indic scripts and emoji render. Only runs are removed.
_JOINERS = "\u200c\u200d\ufe0e\ufe0f"


def _remove_invisible_characters(text: str) -> str:
    characters = set(text)
    for character in characters:
        if not " " <= character <= "~" and any(
            start <= ord(character) <= end for start, end in _INVISIBLE_RANGES
        ):
            text = text.replace(character, "")
    return text if characters.isdisjoint(_JOINERS) else re.sub(f"[{_JOINERS}]{{3,}}", "", text)


def escape_wrapper_tags(text: str) -> str:
    """Return `text` with every opening or closing `<awiki-...>` tag neutralized."""
    return re.sub(r"(?i)<(?=\s*+/?\s*+awiki)", "‹", text) if "<" in text else text


def wrap_text(template: str, text: str, **values: object) -> str:
    """Render `prompts/{template}.md` with the escaped, visible `text` and with `values`."""
    escaped_text = escape_wrapper_tags(_remove_invisible_characters(text))
    return templates.render_template(f"prompts/{template}.md", text=escaped_text, **values).rstrip(
        "\n"
    )


def estimate_tokens(text: str) -> int:
    """Return a conservative estimate of the number of model tokens in `text`.

    One token is counted per three ASCII letters or spaces, per other ASCII character, and per UTF-8
    continuation byte, so a CJK character counts as two.
    """
    data = text.encode(errors="replace")
    letter_count = len(data) - len(re.sub(rb"[A-Za-z ]+", b"", data))
    symbol_count = len(text.encode("ascii", "ignore")) - letter_count
    return -(-letter_count // 3) + symbol_count + len(data) - len(text)

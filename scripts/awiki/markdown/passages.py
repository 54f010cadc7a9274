"""Splitting a body into chunks, which are indexed, and chunks into passages, which are ranked."""

# A larger note is parsed by `awiki.markdown.segments`.
LARGE_NOTE_BYTES = 1 << 20
MAX_CHUNK_CHARS = 16_000
MAX_PASSAGE_CHARS = 700
# (opening delimiter, required content prefixes, closing delimiter, replacement)
_MARKUP_RULES = (
    ("![[", "", "]]", ""),
    ("![", "", ")", ""),
    ("](", ("http", "obsidian:"), ")", "]"),
    ("<", ("/", "!--", "a ", "button", "div", "iframe", "img", "span"), ">", ""),
)


def _split_text(text: str, max_chars: int, separators: tuple[str, ...]) -> list[str]:
    """Split `text` losslessly into segments of at most `max_chars`.

    `separators` are in order of preference. One in the first quarter of a segment is ignored.
    """
    segments = []
    start = 0
    while len(text) - start > max_chars:
        min_end, max_end = start + max_chars // 4, start + max_chars
        offsets = (text.rfind(separator, min_end, max_end) for separator in separators)
        end = next((offset + 1 for offset in offsets if offset > 0), max_end)
        segments.append(text[start:end])
        start = end
    return [*segments, text[start:]]


def split_chunks(body: str, line: int) -> list[tuple[int, str]]:
    """Split `body`, which starts on `line`, into chunks as (line, text).

    A search reads only the matching chunk of a long note.
    """
    chunks = []
    for chunk in _split_text(body, MAX_CHUNK_CHARS, ("\n#", "\n\n", "\n", " ")):
        chunks.append((line, chunk))
        line += chunk.count("\n")
    return chunks


def split_passages(text: str, line: int) -> list[tuple[int, str]]:
    """Split `text`, which starts on `line`, into paragraphs as (line, text).

    A paragraph longer than `MAX_PASSAGE_CHARS` is split further, at lines or sentences.
    """
    result = []
    for paragraph in text.split("\n\n"):
        segments = [paragraph]
        if len(paragraph) > MAX_PASSAGE_CHARS:
            segments = _split_text(paragraph, MAX_PASSAGE_CHARS, ("\n", ". ", "。", " "))
        for segment in segments:
            stripped = segment.lstrip("\n")
            if stripped and not stripped.isspace():
                result.append((line + len(segment) - len(stripped), stripped.rstrip()))
            line += segment.count("\n")
        line += 2
    return result


def insert_sentence_breaks(text: str) -> str:
    """Return `text` with a newline after each sentence."""
    for terminator in (". ", "? ", "! ", "。", "। "):
        text = text.replace(terminator, terminator.strip() + "\n")
    return text


def strip_markup(text: str) -> str:
    """Return `text` without single-line images, link URLs, comments and HTML tags.

    The result is approximate: it is used for ranking and snippets, where `Note` is too slow.
    """
    for opening, prefixes, closing, replacement in _MARKUP_RULES:
        head, *segments = text.split(opening)
        output = [head]
        for segment in segments:
            content, delimiter, tail = segment.partition(closing)
            is_markup = delimiter and content.startswith(prefixes) and "\n" not in content
            output.append(replacement + tail if is_markup else opening + segment)
        text = "".join(output)
    if "%%" in text:
        lines = text.split("\n")
        text = "\n".join([_strip_comments(line) if "%%" in line else line for line in lines])
    return text


def _strip_comments(line: str) -> str:
    """Remove the `%%comments%%` from `line`, unless one of them is unclosed."""
    segments = line.split("%%")
    return "".join(segments[::2]) if len(segments) % 2 else line

"""Preparing the summary that a host made when it compacted a conversation."""

import html
import re
from collections.abc import Iterable, Iterator

from awiki.conversations import content_filter

# A sentence that shares this many consecutive words with injected text is taken to repeat it.
_PHRASE_WORDS = 4
_MIN_PHRASE_CHARS = 16
_SENTENCE_END = re.compile(r"(?<=[.!?。] )")
# Gemini CLI, Qwen Code and Copilot put each section of a summary in an XML element.
_SECTION_TAG = re.compile(r"(?m)^[ \t]*<(/?)([a-z_]+)>|</[a-z_]+>[ \t]*$")
_WRAPPER_TAGS = ("state_snapshot", "summary")


def clean_summary(summary: str, injected_texts: Iterable[str]) -> str:
    """Return `summary` as Markdown, without the sentences that repeat `injected_texts`.

    The summarizer reads what hooks injected, so its summary may quote pages of the vault. Storing
    those quotes would duplicate the pages, and keep their text after they are deleted.
    """
    summary = content_filter.remove_filtered_spans(summary).strip()
    if summary.startswith("<"):
        # Indentation inside an element would make its text a code block.
        summary = re.sub(r"(?m)^[ \t]+", "", _SECTION_TAG.sub(_format_section_tag, summary))
    phrases = {phrase for text in injected_texts for phrase in _list_phrases(html.unescape(text))}
    lines = []
    for line in summary.split("\n"):
        sentences = _SENTENCE_END.split(line)
        kept = [text for text in sentences if phrases.isdisjoint(_list_phrases(text))]
        if kept == sentences or any(map(str.isalpha, "".join(kept))):
            lines.append("".join(kept).rstrip())
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()


def _format_section_tag(tag: re.Match[str]) -> str:
    is_section_start = tag[2] and not tag[1] and tag[2] not in _WRAPPER_TAGS
    return f"\n**{tag[2].replace('_', ' ').capitalize()}**\n" if is_section_start else ""


def _list_phrases(text: str) -> Iterator[str]:
    words = re.findall(r"\w+", text.casefold())
    for index in range(len(words)):
        phrase = " ".join(words[index : index + _PHRASE_WORDS])
        is_complete = index + _PHRASE_WORDS <= len(words)
        if is_complete and len(phrase) >= _MIN_PHRASE_CHARS:
            yield phrase
        # Scripts without spaces have one long "word" for each clause.
        if len(words[index]) >= 2 * _PHRASE_WORDS and not words[index].isascii():
            yield from re.findall(r"[\u0e00-\u0eff\u3040-\u9fff]{8,}", words[index])

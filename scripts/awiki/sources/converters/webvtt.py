"""Converting WebVTT captions to a transcript: timestamped paragraphs with their speakers."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass

from awiki.core.errors import FormatError
from awiki.sources import webpage
from awiki.sources.converters.html_builder import wrap_html, wrap_text

_TIMESTAMP = r"(?:(\d{1,6}):)?(\d\d):(\d\d)[.,]\d+"
_CUE_TIMING = re.compile(rf"(?m)^[ \t]*{_TIMESTAMP}[ \t]*-->[ \t]*{_TIMESTAMP}.*")
_VOICE_TAG = re.compile(r"<v(?:\.[^\s<>]*+)?\s([^<>]*)>")
_TAG = re.compile(r"</?(?:[cibuv]|ruby|rt|lang|font)(?:[.\s][^<>]*)?>|<[\d:.]+>")
_WORD_TIMESTAMP = re.compile(r"<\d[\d:.]+>")
_SENTENCE_TERMINATORS = tuple(".!?。！？")
# A paragraph ends at the first sentence end after the minimum, or else at the maximum.
_MIN_PARAGRAPH_SECONDS = 30
_MAX_PARAGRAPH_SECONDS = 90


@dataclass
class _Paragraph:
    start_seconds: int
    speaker: str
    lines: list[str]

    def can_continue(self, start_seconds: int, speaker: str) -> bool:
        is_sentence_end = self.lines[-1].endswith(_SENTENCE_TERMINATORS)
        max_seconds = _MIN_PARAGRAPH_SECONDS if is_sentence_end else _MAX_PARAGRAPH_SECONDS
        return speaker == self.speaker and start_seconds - self.start_seconds < max_seconds


def convert_captions(text: str) -> str:
    """Return the cues of the WebVTT `text`, which has LF line endings, as Markdown."""
    # Automatic captions, which time each word, repeat the previous line in every cue.
    has_rolling_cues = bool(_WORD_TIMESTAMP.search(text))
    paragraphs: list[_Paragraph] = []
    for start_seconds, speaker, line in _parse_lines(text):
        last_speech = (paragraphs[-1].speaker, paragraphs[-1].lines[-1]) if paragraphs else None
        if has_rolling_cues and last_speech == (speaker, line):
            continue
        if paragraphs and paragraphs[-1].can_continue(start_seconds, speaker):
            paragraphs[-1].lines.append(line)
        else:
            paragraphs.append(_Paragraph(start_seconds, speaker, [line]))
    if not paragraphs:
        raise FormatError("the WebVTT file has no cues with text")
    title = re.match(r"WEBVTT[ \t-]*(.*)", text)
    heading = wrap_text("h1", title[1]) if title and title[1].upper() != "FILE" else ""
    return webpage.convert_document(heading + "".join(map(_render_paragraph, paragraphs)))


def _parse_lines(text: str) -> Iterator[tuple[int, str, str]]:
    """Yield the start time in seconds, the speaker and the plain text of each line of each cue."""
    timings = list(_CUE_TIMING.finditer(text))
    end_offsets = [timing.start() for timing in timings[1:]] + [len(text)]
    for timing, end_offset in zip(timings, end_offsets, strict=False):
        hours, minutes, seconds = (int(value or 0) for value in timing.groups()[:3])
        payload = re.split(r"(?<=\S)[ \t]*\n[ \t]*\n|\n\n", text[timing.end() : end_offset])[0]
        # Segments at odd indexes are the names captured from voice tags.
        segments = ["", *_VOICE_TAG.split(payload)]
        for speaker, speech in zip(segments[::2], segments[1::2], strict=True):
            for line in html.unescape(_TAG.sub("", speech)).split("\n"):
                if line.strip():
                    start_seconds = hours * 3600 + minutes * 60 + seconds
                    yield start_seconds, html.unescape(speaker).strip(), line.strip()


def _render_paragraph(paragraph: _Paragraph) -> str:
    minutes, seconds = divmod(paragraph.start_seconds, 60)
    label = f"{minutes // 60}:{minutes % 60:02}:{seconds:02} {paragraph.speaker}".strip()
    return wrap_html("p", f"{wrap_text('b', label)} {html.escape(' '.join(paragraph.lines))}")

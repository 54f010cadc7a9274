"""The displayed text of a match: redacted passages, their headings, and snippets."""

import marshal

from awiki.core import redaction
from awiki.index import tokenizer
from awiki.markdown import passages

TYPE_CHECKING = False
if TYPE_CHECKING:
    from awiki.search.query_parser import ParsedQuery
    from awiki.search.ranking import PageMatch, Passage

MAX_SNIPPET_CHARS = 240
_LEADING_CONTEXT_WORDS = 5


def redact_text(text: str) -> str:
    """Return `text` with its secrets redacted."""
    return redaction.redact_secrets(text)[0]


def rank_passages(match: PageMatch) -> list[Passage]:
    """Return the redacted passages of `match` by descending score, with bare headings last."""
    return sorted(redact_passages(match), key=lambda passage: (is_heading(passage), -passage.score))


def redact_passages(match: PageMatch) -> list[Passage]:
    """Return the passages of `match` that are not empty, in order and with secrets redacted."""
    # Secrets are located in the whole chunk, because a passage may start in the middle of one.
    secrets = redaction.find_secrets(match.text)
    redacted = []
    end = 0
    for passage in match.passages:
        start = match.text.index(passage.text, end)
        end = start + len(passage.text)
        text = passage.text
        for secret in reversed(secrets):
            if secret.start < end and secret.end > start:
                head, tail = text[: max(secret.start - start, 0)], text[secret.end - start :]
                text = f"{head}REDACTED-{secret.kind}{tail}"
        redacted.append(passage.copy_with(text=text) if secrets else passage)
    return [passage for passage in redacted if passage.text]


def is_heading(passage: Passage) -> bool:
    return "\n" not in passage.text and passage.text.partition(" ")[0].strip("#") == ""


def find_heading(headings: bytes, line: int) -> str:
    """Return the last heading at or before `line`, redacted, or "" if there is none.

    `headings` is a chunk's marshalled list of (line, text), as stored in the index.
    """
    preceding = [text for heading_line, text in marshal.loads(headings) if heading_line <= line]
    return redact_text(preceding[-1]) if preceding else ""


def build_snippet(passage: Passage, query: ParsedQuery) -> tuple[int, str]:
    """Return the line of the sentence in `passage` that best matches `query`, and a snippet.

    The snippet starts at that sentence, unless the whole passage fits `MAX_SNIPPET_CHARS`. Markup
    is stripped, unless the query terms occur only in the markup.
    """
    text = passages.strip_markup(passage.text)
    if not text.strip() or (not _score_text(text, query) and _score_text(passage.text, query)):
        text = passage.text
    sentences = [
        (passage.line + line_offset, sentence)
        for line_offset, line in enumerate(text.split("\n"))
        for sentence in passages.insert_sentence_breaks(line).split("\n")
        if sentence.strip()
    ]
    scores = [_score_text(sentence, query) for _, sentence in sentences]
    best_index = scores.index(max(scores))
    best_line, best_sentence = sentences[best_index]
    first_index = 0 if len(text) <= MAX_SNIPPET_CHARS else best_index
    words = " ".join(sentence for _, sentence in sentences[first_index:]).split()
    if len(best_sentence) > MAX_SNIPPET_CHARS:
        match_index = next((i for i, word in enumerate(words) if _score_text(word, query)), 0)
        if match_index > _LEADING_CONTEXT_WORDS:
            words = ["…", *words[match_index - _LEADING_CONTEXT_WORDS :]]
    snippet = " ".join(words)
    if len(snippet) > MAX_SNIPPET_CHARS:
        snippet = (
            snippet[: max(snippet.rfind(" ", 0, MAX_SNIPPET_CHARS), MAX_SNIPPET_CHARS - 30)] + " …"
        )
    return best_line, snippet


def _score_text(text: str, query: ParsedQuery) -> float:
    """Return the total weight of the terms of `query` that have a loose match in `text`."""
    folded = tokenizer.fold_text(text)
    return sum([term.weight for term in query.terms if term.has_loose_match(folded)])

"""Selecting the text of a page that says what to do: its fix, decision or outcome."""

import marshal

from awiki.core.record import Record
from awiki.index import tokenizer
from awiki.markdown import passages
from awiki.search import excerpts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from awiki.search.ranking import PageMatch

# The roles of a section. A problem precedes its answer, and a rationale follows it.
ANSWER, PROBLEM, RATIONALE, REJECTED = "answer", "problem", "rationale", "rejected"
# The first role with a word in the section's label applies.
_LABEL_WORDS = {
    role: frozenset(words.split())
    for role, words in {
        REJECTED: b"""rejected alternative alternatives considered discarded tried attempts didn
            not options""",
        ANSWER: b"""fix fixes fixed solution solutions workaround resolution remedy decision
            decided steps procedure recipe rule outcome conclusion answer recommendation assistant
            mitigation lesson takeaway""",
        PROBLEM: b"""symptom symptoms problem issue error cause context background question
            request user happened reproduce reproduction""",
        RATIONALE: b"why reason reasons rationale consequences check verification touched",
    }.items()
}
# "Steps to reproduce" describes the problem.
_REPRODUCTION_WORDS = frozenset((b"reproduce", b"reproduction"))
# In prose without labels, a paragraph with one of these phrases states the answer.
_ANSWER_PHRASES = (
    *(b" fix ", b" fixed ", b" solution ", b" solved ", b" workaround ", b" instead "),
    *(b" decided ", b" we chose ", b" resolved ", b" always ", b" never "),
)
_MAX_LABEL_WORDS = 4
_TIE_BREAK_WEIGHT = 1e-3
_MAX_PARAGRAPH_DISTANCE = 3
# The level of a section that starts with a label such as `Fix:`, which is below every heading.
_INLINE_LEVEL = 7


class _Paragraph(Record):
    line: int
    text: str
    score: float


class _Section(Record):
    """The text from one heading or inline label to the next. `score` is that of its best match."""

    level: int
    role: str
    score: float
    paragraphs: list[_Paragraph]


def extract_answer(match: PageMatch, max_chars: int) -> tuple[str, int, str]:
    """Return the heading, the line and up to `max_chars` of the text of `match` to act on.

    That is the fix, decision or outcome which belongs to the best passage, or else that passage.
    """
    sections = _split_sections(match)
    filled_indexes = [index for index, section in enumerate(sections) if section.paragraphs]
    if not filled_indexes:
        return "", match.line, ""
    best_index = max(filled_indexes, key=lambda index: sections[index].score)
    answer_index = _find_answer_section(sections, best_index)
    section = sections[answer_index]
    paragraphs = list(section.paragraphs)
    for following in sections[answer_index + 1 :]:
        if following.role not in ("", ANSWER) or (
            section.level and following.level <= section.level
        ):
            break
        paragraphs += following.paragraphs
    paragraphs = paragraphs or sections[best_index].paragraphs
    if sum([len(paragraph.text) for paragraph in paragraphs]) > max_chars:
        del paragraphs[: _choose_first_paragraph(paragraphs, is_answer=section.role == ANSWER)]
    text = "\n".join([paragraph.text for paragraph in paragraphs])
    line = paragraphs[0].line
    return excerpts.find_heading(match.headings, line), line, _truncate_text(text, max_chars)


def _classify_label(label: str) -> str:
    """Return the role that a heading or an inline `label` announces, or ""."""
    words = tokenizer.fold_text(label.partition(":")[0]).split()
    if len(words) > _MAX_LABEL_WORDS:
        return ""
    if not _REPRODUCTION_WORDS.isdisjoint(words):
        return PROBLEM
    return next((role for role, known in _LABEL_WORDS.items() if not known.isdisjoint(words)), "")


def _split_sections(match: PageMatch) -> list[_Section]:
    """Return the redacted sections of the chunk of `match`, in order. The first has no heading."""
    heading_lines = {line for line, _ in marshal.loads(match.headings)}
    sections = [_Section(0, "", 0, [])]
    term_words = [f" {word}".encode() for word in match.matched_terms]
    is_in_code = False
    for passage in excerpts.redact_passages(match):
        paragraph = None
        for line, text in enumerate(passage.text.split("\n"), passage.line):
            is_in_code ^= text.lstrip().startswith(("```", "~~~"))
            is_heading = line in heading_lines and text.startswith("#")
            if is_heading:
                level = len(text) - len(text.lstrip("#"))
                sections.append(_Section(level, classify_line(text), 0, []))
                paragraph = None
            elif not (is_in_code or text.startswith("#")) and (role := classify_line(text)):
                sections.append(_Section(_INLINE_LEVEL, role, 0, []))
                paragraph = None
            # A passage may span several sections, so the terms in each line break the tie.
            folded = tokenizer.fold_text(text)
            score = passage.score + _TIE_BREAK_WEIGHT * sum(map(folded.__contains__, term_words))
            sections[-1].score = max(sections[-1].score, score)
            text = text if is_in_code else passages.strip_markup(text).rstrip()
            if is_heading or not text.strip():
                continue
            if paragraph:
                paragraph.text += f"\n{text}"
            else:
                sections[-1].paragraphs.append(paragraph := _Paragraph(line, text, passage.score))
    return sections


def classify_line(line: str) -> str:
    """Return the role of the section that `line`, a heading or a labelled line, starts, or ""."""
    if not line.startswith("#"):
        return _classify_inline_label(line) if ":" in line[:40] else ""
    # A page's title is no label, even if it contains a word such as "error".
    return _classify_label(line) if line.startswith("##") or len(line.split()) == 2 else ""


def _classify_inline_label(text: str) -> str:
    """Return the role of a line that starts with a label, as in `**Fix:** ...`, or ""."""
    words = tokenizer.fold_text(text.partition(":")[0]).split()
    # `error: ...` is a quoted message, and `user: ...` a setting.
    is_label = words[-1:] not in ([b"error"], [b"user"], [b"options"]) and b"not" not in words
    return _classify_label(text) if is_label and len(words) < _MAX_LABEL_WORDS else ""


def _find_answer_section(sections: list[_Section], best_index: int) -> int:
    """Return the index of the section that answers the one at `best_index`, which may be itself."""
    best = sections[best_index]
    # A section without a role of its own is part of the nearest enclosing one that has a role.
    level = best.level
    for index in range(best_index - 1, 0, -1) if not best.role else ():
        if sections[index].level < level:
            level = sections[index].level
            if sections[index].role:
                best_index, best = index, sections[index]
                break
    if best.role == ANSWER:
        return best_index
    is_introduction = not any(section.paragraphs for section in sections[:best_index])
    # The search stays among the siblings of a section with a role, and otherwise below it.
    min_level = best.level if best.role else 0 if is_introduction else best.level + 1
    directions = [range(best_index + 1, len(sections))]
    if best.role:
        position = 1 if best.role == PROBLEM else 0
        directions.insert(position, range(best_index - 1, -1, -1))
    for direction in directions:
        for index in direction:
            if sections[index].level < min_level and best.level != _INLINE_LEVEL:
                break
            if sections[index].role == ANSWER:
                return index
    if best.role in (PROBLEM, REJECTED):
        # Without a labelled answer, any other text says more than the symptom does.
        for direction in directions:
            for index in direction:
                if sections[index].paragraphs and sections[index].role in ("", RATIONALE):
                    return index
    return best_index


def _choose_first_paragraph(paragraphs: list[_Paragraph], *, is_answer: bool) -> int:
    """Return the index at which to start quoting `paragraphs`, which are too long to quote all."""
    if is_answer:
        return 0
    best_index = max(range(len(paragraphs)), key=lambda index: paragraphs[index].score)
    for index in range(best_index, min(best_index + _MAX_PARAGRAPH_DISTANCE + 1, len(paragraphs))):
        folded = tokenizer.fold_text(paragraphs[index].text)
        if any(phrase in folded for phrase in _ANSWER_PHRASES):
            return index
    return best_index


def _truncate_text(text: str, max_chars: int) -> str:
    """Return `text`, cut at a line, sentence or word if it is longer than `max_chars`."""
    if len(text) <= max_chars:
        return text
    ends = (text.rfind(separator, max_chars * 2 // 3, max_chars) for separator in ("\n", ". ", " "))
    return text[: next((end + 1 for end in ends if end > 0), max_chars)].rstrip() + " …"

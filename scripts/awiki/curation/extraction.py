"""Curation without a model: explicit statements are matched by pattern and quoted in drafts."""

import re
from collections.abc import Iterator

from awiki.conversations import transcript
from awiki.conversations.conversation import USER
from awiki.conversations.session_log import SENTENCE_END_PATTERN
from awiki.core.record import Record
from awiki.curation import distillation
from awiki.curation.drafts import DraftWriter
from awiki.curation.revisions import Revision, Section
from awiki.markdown import masked_note
from awiki.markdown.note import Note
from awiki.pages import page_schema
from awiki.vault.transaction import Transaction, retry_on_conflict
from awiki.vault.vault import Vault

# The number of body lines already searched, so that a draft that a user deleted is not recreated.
_EXTRACTED_LINES_PROPERTY = "extracted_lines"
_MAX_TITLE_CHARS = 70
_MIN_CLAIM_WORDS = 3
_MAX_QUOTE_CHARS = 1500
_TURN_HEADING = re.compile(r"(?i)(?:\[[\d:]*\] )?(user|assistant)\b(?: · \d\d:\d\d · (.*))?")
# An optional list marker, emphasis, and up to three filler words.
_SENTENCE_PREFIX = (
    r"(?i)(?:[-*+] |\d+\. )?\**(?:(?:ok|okay|so|and|also|then|yes|right|good|please),? ){0,3}"
)
_DECISION_CUE = re.compile(
    _SENTENCE_PREFIX + r"(?:(?:final )?(?:decision|decided)\**:\**|the decision is(?: to| that)?"
    r"|(?:we|i)(?:['’]ve| have)? (?:decided|agreed|settled)(?: to| that| on|(?= (?:against|not) ))"
    r"|(?:let['’]s|we['’]ll|we will|we['’]re|we are) (?=go(?:ing)? with )|we (?=chose ))\s*(.+)"
)
_REMEMBER_CUE = re.compile(
    _SENTENCE_PREFIX + r"(?:remember(?: that\b| this:|:)|note for the future:)\s*(.+)"
)


class ExtractionResult(Record):
    """`pages` lists the written drafts, and `proposed` the user-owned pages that got a proposal.

    `sources` counts the searched sources. `id` identifies the transaction for undo.
    """

    pages: list[str]
    proposed: list[str]
    sources: int
    id: str

    path_fields = ("proposed",)


class _Statement(Record):
    title: str
    quote: str
    speaker: str
    project: str
    is_decision: bool


def extract_statements(vault: Vault, since: str | None = None) -> ExtractionResult:
    """Draft a page for each explicit decision and "remember that" in the undistilled sources.

    `since` is a date or an age such as `7d`. The sources remain undistilled, because the patterns
    match only English. Threads are skipped, because third parties wrote them.
    """
    sources = [
        source
        for source in distillation.list_undistilled_sources(vault, since)
        if source.kind != distillation.THREAD
    ]
    if not sources:
        return ExtractionResult([], [], 0, "")
    return retry_on_conflict(lambda: _draft_statements(vault, sources))


def _draft_statements(vault: Vault, sources: list[distillation.CurationSource]) -> ExtractionResult:
    topics_by_type = page_schema.load_schema(vault).topics_by_type
    with Transaction(vault, "extract") as transaction:
        writer = DraftWriter(transaction)
        for source in sources:
            note = masked_note.remove_spans(Note(source.path, transaction.read_text(source.path)))
            extracted_count = distillation.get_progress(note, _EXTRACTED_LINES_PROPERTY)
            skip_count = max(distillation.get_progress(note), extracted_count)
            statements = list(_find_statements(note, skip_count))
            for statement in statements:
                _draft_statement(writer, statement, source, topics_by_type)
            if statements:
                line_count = distillation.count_body_lines(note)
                distillation.set_progress(
                    transaction, source.path, line_count, _EXTRACTED_LINES_PROPERTY
                )
    return ExtractionResult(
        writer.written_paths, writer.proposed_paths, len(sources), transaction.id
    )


def _draft_statement(
    writer: DraftWriter,
    statement: _Statement,
    source: distillation.CurationSource,
    topics_by_type: dict[str, str],
) -> None:
    page_type = "decision" if statement.is_decision and "decision" in topics_by_type else ""
    text = f"{statement.quote}\n\nThe {statement.speaker}'s words, on {source.date}."
    section = Section("Decision" if statement.is_decision else "Note", text)
    properties = {"type": page_type, "project": statement.project or source.project}
    revision = Revision([section], [source.path], [])
    writer.upsert_page(statement.title, topics_by_type.get(page_type), properties, revision)


def _find_statements(source: Note, skip_count: int) -> Iterator[_Statement]:
    """Yield at most one statement per body line of `source`, after the first `skip_count` lines.

    Code, block quotes and tool output are ignored.
    """
    note = Note("", "\n".join(["", *distillation.get_body_lines(source)]))
    first_line_number = note.body_line + 1 + skip_count
    headings = {heading.line: heading.text for heading in note.headings if heading.level == 2}
    speaker = project = ""
    lines = zip(note.body.split("\n"), note.masked_body.split("\n"), strict=True)
    for line_number, (line, prose) in enumerate(lines, note.body_line):
        if turn := _TURN_HEADING.match(headings.get(line_number, "")):
            speaker, project = turn[1].lower(), _strip_markup(turn[2] or "")
        elif line_number >= first_line_number and speaker and _is_message_text(prose):
            for sentence in re.split(SENTENCE_END_PATTERN, line.strip()):
                decision = _DECISION_CUE.match(sentence)
                cue = decision or (speaker == USER and _REMEMBER_CUE.match(sentence))
                if cue and "?" not in sentence[-2:] and len(cue[1].split()) >= _MIN_CLAIM_WORDS:
                    quote = line.strip() if len(line) <= _MAX_QUOTE_CHARS else sentence
                    quote = transcript.truncate_text(quote, _MAX_QUOTE_CHARS)
                    yield _Statement(_derive_title(cue[1]), quote, speaker, project, bool(decision))
                    break


def _is_message_text(prose: str) -> bool:
    """Return whether the line `prose` has words and is no block quote (`>`) or tool call (`→`)."""
    return prose.lstrip()[:1] not in (">", "→") and any(map(str.isalpha, prose))


def _strip_markup(text: str) -> str:
    return re.sub(r"\\(\W)|`|\*\*", r"\1", text)


def _derive_title(claim: str) -> str:
    """Return `claim` as a title, without a trailing clause such as "because ..."."""
    main_clause = re.split(r",? (?:because|since|so that) |[:;] ", claim)[0]
    title = main_clause if len(main_clause.split()) >= _MIN_CLAIM_WORDS else claim
    title = _strip_markup(title).rstrip(".! ")
    first_word = title.partition(" ")[0]
    if first_word.isalpha() and first_word.islower():
        title = title[0].upper() + title[1:]
    return transcript.truncate_text(title, _MAX_TITLE_CHARS)

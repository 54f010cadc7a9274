"""Bundles: the Markdown format in which any agent can submit a conversation."""

import re
import time

from awiki.conversations import content_filter, discovery, drafts, transcript
from awiki.conversations.conversation import NOTE, SUMMARY, Conversation
from awiki.conversations.drafts import Draft
from awiki.conversations.readers.registry import READERS, get_agent_name, parse_source_name
from awiki.core import dates
from awiki.core.errors import AwikiError, FormatError, UsageError
from awiki.markdown import frontmatter, markup
from awiki.markdown.note import Note

_REQUIRED_PROPERTIES = ("agent", "session_id", "title")
_SUMMARY_PROPERTY = "compaction_summary"
_MAX_NAME_CHARS = 200
# agent-wiki-kb writes a time before the speaker, and awiki writes a date and time after it.
_SPEAKER_HEADING = re.compile(
    r"(?im)^##[ \t]+(?:\[[\d:]*\] )?(user|assistant)(?: · (\S+) (\S+))?[ \t:\r]*$"
)


def export_bundle(source: str, path_or_id: str) -> tuple[str, list[str]]:
    """Return the conversation `path_or_id` of the host `source` as a bundle, and any warnings."""
    groups = discovery.find_groups(parse_source_name(source, READERS), path_or_id, {})
    if len(groups) > 1:
        ids = ", ".join(group.members[0].id for group in groups[:5])
        raise UsageError(
            f"{path_or_id} matches {len(groups)} conversations; pass one id, such as {ids}"
        )
    draft = drafts.build_draft(discovery.read_conversation(groups[0]))
    if not draft.blocks:
        raise AwikiError(f"{path_or_id} has no turns in {source}'s format; check the source")
    return render_bundle(draft), draft.problems


def render_bundle(draft: Draft) -> str:
    """Return the transcript of `draft`, with its compaction summary as a property."""
    text = transcript.render_transcript(draft)
    if summaries := transcript.list_excerpts(draft, SUMMARY):
        summary = transcript.replace_surrogates(summaries[-1])
        return frontmatter.update_properties(text, {_SUMMARY_PROPERTY: summary})
    return text


def parse_bundle(text: str) -> Draft:
    """Return the draft of the bundle `text`, or raise a FormatError that says what is invalid."""
    note = Note("", text)
    agent, session_id, title = map(note.get_property_text, _REQUIRED_PROPERTIES)
    if note.parse_error:
        raise FormatError(note.parse_error)
    if note.get_property_text("type") != "conversation":
        raise FormatError("a bundle's properties must include `type: conversation`")
    if missing := [name for name in _REQUIRED_PROPERTIES if not note.get_property_text(name)]:
        raise FormatError(f"add the missing properties: {', '.join(missing)}")
    if (length := len(agent + session_id)) > _MAX_NAME_CHARS:
        raise FormatError(
            f"agent and session_id total {length} characters; shorten them to {_MAX_NAME_CHARS}"
        )
    conversation = Conversation(*drafts.sanitize_texts([get_agent_name(agent), session_id]))
    conversation.title, conversation.branch = title, note.get_property_text("branch")
    conversation.parent_id = drafts.sanitize_texts([note.get_property_text("parent_session")])[0]
    conversation.time = _parse_start_time(note.get_property_text("started"))
    # Spans are removed before splitting, because a private span may cover several sections.
    _add_sections(conversation, content_filter.remove_filtered_spans(note.body))
    if conversation.problems:
        raise FormatError(
            "the bundle is too long: the limit is 1 MB for a section and 8 MB in total; split it"
        )
    if not conversation.turns:
        raise FormatError("the bundle has no text under a `## user` or `## assistant` heading")
    conversation.set_summary(str(note.properties.get(_SUMMARY_PROPERTY) or ""))
    return drafts.build_draft(conversation, note.get_property_text("project")).copy_with(
        private=note.is_private
    )


def _parse_start_time(started: str) -> str:
    """Return the property `started` as an ISO time in UTC, or the current time if it is empty."""
    if seconds := dates.parse_iso_time(started) if started else time.time():
        return dates.format_utc_milliseconds(seconds)
    raise FormatError(f"`started` must be like 2026-12-01 or 2026-12-01T10:30Z, not {started!r}")


def _add_sections(conversation: Conversation, body: str) -> None:
    """Add a turn to `conversation` for each speaker heading in `body` that is outside code."""
    prose = markup.mask_non_prose(body)
    headings = [match for match in _SPEAKER_HEADING.finditer(body) if prose[match.start()] == "#"]
    if headings and (preamble := body[: headings[0].start()].strip()):
        conversation.add_turn(NOTE, preamble)
    end_offsets = [*(heading.start() for heading in headings[1:]), len(body)]
    for heading, end_offset in zip(headings, end_offsets, strict=False):
        conversation.set_time(f"{heading[2]}T{heading[3]}:00Z")
        conversation.add_turn(heading[1].lower(), body[heading.end() : end_offset])

"""The chronicle: exchanges that an agent submits one at a time, in a private file for each day."""

import time

from awiki.conversations import content_filter, drafts, private_files, transcript
from awiki.conversations.conversation import ASSISTANT, MAX_TURN_CHARS, USER
from awiki.core import dates
from awiki.core.errors import AwikiError
from awiki.core.record import Record
from awiki.markdown import escape, frontmatter
from awiki.markdown.note import Note
from awiki.pages import editor
from awiki.vault import conversation_layout
from awiki.vault.transaction import Transaction, retry_on_conflict
from awiki.vault.vault import Vault

_ACTION = "capture"
_MAX_PROJECT_CHARS = 200


class CaptureResult(Record):
    """`action` is captured, or withheld if the whole exchange was private. `id` is for undo."""

    path: str
    action: str
    id: str
    redacted: list[str]

    path_fields = ("path",)


def capture_exchange(
    vault: Vault, user_message: str, assistant_message: str, *, project: str = ""
) -> CaptureResult:
    """Append one exchange to today's chronicle, without its secrets and `<private>` spans."""
    messages = {USER: user_message, ASSISTANT: assistant_message}
    if not any(text.strip() for text in messages.values()):
        raise AwikiError("there is nothing to capture; pass the user's text or the assistant's")
    for speaker, text in messages.items():
        if len(text) > MAX_TURN_CHARS[speaker]:
            raise AwikiError(
                f"the {speaker}'s text has {len(text):,} characters, over the limit of "
                f"{MAX_TURN_CHARS[speaker]:,}; add long documents with `awiki ingest`"
            )
    messages = {
        speaker: content_filter.remove_filtered_spans(text).strip()
        for speaker, text in messages.items()
    }
    path = vault.get_managed_path(
        f"{conversation_layout.CHRONICLE_DIRECTORY}/chronicle-{dates.format_today()}.md"
    )
    if not any(messages.values()):
        return CaptureResult(path, "withheld", "", [])
    private_files.prepare_private_directory(vault, _ACTION, conversation_layout.CHRONICLE_DIRECTORY)
    return retry_on_conflict(
        lambda: _append_exchange(vault, path, messages, project[:_MAX_PROJECT_CHARS])
    )


def _append_exchange(
    vault: Vault, path: str, messages: dict[str, str], project: str
) -> CaptureResult:
    """Append `messages`, which are keyed by speaker, to the chronicle at `path`, or create it."""
    with Transaction(vault, _ACTION) as transaction:
        # Redacting through the transaction first records the kinds of secret for the result.
        redacted_texts = [
            transaction.redact_secrets(text) for text in (project, *messages.values())
        ]
        project, *texts = drafts.sanitize_texts(redacted_texts)
        details = dates.format_local(dates.TIME_OF_DAY), escape.escape_line(project)
        exchange = "\n\n".join(
            f"{transcript.format_turn_heading(f'## {speaker}', *details)}\n\n"
            f"{escape.escape_markdown(text)}"
            for speaker, text in zip(messages, texts, strict=True)
            if text
        )
        project, now = (
            transcript.escape_property_links(" ".join(project.split())),
            dates.format_utc_milliseconds(time.time()),
        )
        if transaction.read_bytes(path) is None:
            today = dates.format_today()
            properties = {"title": f"Chronicle {today}", "type": "chronicle", "project": project}
            properties |= {"created": today, "updated": today, "ended": now}
            text = frontmatter.compose_note(properties, exchange)
            transaction.append_log(path)
        else:
            note = Note(path, transaction.read_text(path))
            text = editor.append_block(note, exchange)
            if not note.parse_error:
                changes: dict[str, object] = {"ended": now}
                # A day with exchanges from several projects has no project.
                if note.get_property_text("project") != project:
                    changes["project"] = None
                text = frontmatter.update_properties(text, changes)
        private_files.write_private_text(transaction, path, text)
    return CaptureResult(path, "captured", transaction.id, transaction.redacted_kinds)

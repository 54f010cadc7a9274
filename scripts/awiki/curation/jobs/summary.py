"""The `summary` job. It writes to the conversation's page, which is private like the transcript."""

from awiki.conversations import private_files
from awiki.core import files
from awiki.curation import distillation, revisions
from awiki.curation.jobs import model_input
from awiki.curation.jobs.model_client import ModelClient
from awiki.curation.llm import json_schema
from awiki.index import catalog, database
from awiki.markdown import frontmatter
from awiki.markdown.note import Note
from awiki.pages import editor
from awiki.vault import layout
from awiki.vault.transaction import Transaction, retry_on_conflict
from awiki.vault.vault import Vault

# Its value is "VERSION HASH": `_compute_version` of the summarised transcript lines, and
# `_hash_text` of the section as the job wrote it.
HASHES_PROPERTY = "summary_hashes"
_HEADING = "Summary"
_LIST_HEADINGS = {
    "decisions": "Decisions",
    "key_exchanges": "Key exchanges",
    "open_threads": "Open threads",
}
_REPLY_SCHEMA = json_schema.build_object_schema(
    context=json_schema.STRING_SCHEMA,
    **dict.fromkeys(_LIST_HEADINGS, json_schema.build_array_schema(json_schema.STRING_SCHEMA, 12)),
)


def run_summary_job(vault: Vault, subject: str, model: ModelClient) -> str:
    """Write or update the Summary section on the page of the transcript at `subject`."""
    lines = distillation.get_body_lines(model_input.load_public_note(vault, subject))
    page, version = _load_conversation_page(vault, subject), _compute_version(lines)
    _require_outdated_summary(page, version)
    # If the transcript was only appended to, send the previous summary and the new lines.
    old_version, span = (
        page.get_property_text(HASHES_PROPERTY).partition(" ")[0],
        _find_summary(page),
    )
    line_count, old_summary = old_version.partition("-")[0], ""
    if (
        span
        and line_count.isdecimal()
        and _compute_version(lines[: int(line_count)]) == old_version
    ):
        lines, old_summary = lines[int(line_count) :], page.text[slice(*span)]
    reply = model.request_cumulative_reply(
        "summary", _REPLY_SCHEMA, "Conversation", "\n".join(lines), previous_reply=old_summary
    )
    blocks = [revisions.escape_model_text(reply["context"])]
    for key, heading in _LIST_HEADINGS.items():
        if items := [revisions.escape_model_text(" ".join(item.split())) for item in reply[key]]:
            blocks.append(f"### {heading}\n\n" + "\n".join(f"- {item}" for item in items))
    retry_on_conflict(lambda: _write_summary(vault, subject, version, "\n\n".join(blocks)))
    return "wrote its summary"


def _load_conversation_page(vault: Vault, transcript_path: str) -> Note:
    for page in database.query_index(
        vault, lambda db: catalog.list_citing_pages(db, transcript_path)
    ):
        if page.kind == layout.SESSION:
            return model_input.load_public_note(vault, page.path)
    raise model_input.JobSkippedError("the conversation's page was deleted")


def _hash_text(text: str) -> str:
    """Return a short hash of `text` that ignores differences in whitespace."""
    return files.compute_sha256(" ".join(text.split()).encode(errors="replace"))[:12]


def _compute_version(lines: list[str]) -> str:
    return f"{len(lines)}-{_hash_text(' '.join(lines))}"


def _find_summary(page: Note) -> tuple[int, int] | None:
    """Return the start and end offsets of the Summary section of `page`, or None."""
    for heading in page.headings:
        if (heading.level, heading.text) == (2, _HEADING):
            return heading.start, page.find_section_end(heading)
    return None


def _require_outdated_summary(page: Note, version: str) -> None:
    """Raise `JobSkippedError` if a user changed the summary, or it already covers `version`."""
    old_version, _, section_hash = page.get_property_text(HASHES_PROPERTY).partition(" ")
    span = _find_summary(page)
    if section_hash != (_hash_text(page.text[slice(*span)]) if span else ""):
        raise model_input.JobSkippedError("a user wrote, edited or removed the summary")
    if old_version == version:
        raise model_input.JobSkippedError("the summary is up to date")


def _write_summary(vault: Vault, transcript_path: str, version: str, summary: str) -> None:
    with Transaction(vault, "summary", background=True) as transaction:
        path = _load_conversation_page(vault, transcript_path).path
        page = Note(path, transaction.read_text(path))
        _require_outdated_summary(page, version)
        section = transaction.redact_secrets(f"## {_HEADING}\n\n{summary}\n\n")
        # A new summary precedes all other sections, so text appended to the page is outside it.
        offset = next((heading.start for heading in page.headings if heading.level == 2), None)
        span = _find_summary(page) or (offset is not None and (offset, offset))
        if span:
            start, end = span
            text = (
                page.text[:start] + files.match_line_endings(section, page.text) + page.text[end:]
            )
        else:
            text = editor.append_block(page, section)
        properties = {HASHES_PROPERTY: f"{version} {_hash_text(section)}"}
        if not page.get_property_text("status"):
            properties["status"] = revisions.DRAFT
        private_files.write_private_text(
            transaction, path, frontmatter.update_properties(text, properties)
        )
        # log.md is public and the page's path contains its private title, so log the transcript.
        transaction.append_log(transcript_path)

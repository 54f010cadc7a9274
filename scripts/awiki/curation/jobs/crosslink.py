"""The `crosslink` job, which links a newly ingested page to related pages."""

from awiki.curation import drafts
from awiki.curation.jobs import model_input
from awiki.curation.jobs.model_client import ModelClient
from awiki.curation.llm import chunker, json_schema
from awiki.curation.revisions import Revision
from awiki.markdown.note import Note
from awiki.vault.vault import Vault

_MAX_LINKS = 5


def run_crosslink_job(vault: Vault, subject: str, model: ModelClient) -> str:
    """Link the page at `subject` to related pages. The model only selects among given titles."""
    page = model_input.load_public_note(vault, subject)
    selected_paths: dict[str, None] = {}
    for chunk in chunker.split_into_chunks(page.body):
        query = f"{page.title}\n{chunk}"
        candidates = model_input.find_related_pages(vault, query, exclude_path=subject)
        if candidates and len(selected_paths) < _MAX_LINKS:
            titles_schema = json_schema.build_array_schema(
                json_schema.build_enum_schema(candidates), len(candidates)
            )
            previews = model_input.format_page_previews(vault, candidates)
            inputs = {"Other pages": previews, "New page": chunk}
            reply = model.request_reply(
                "crosslink", json_schema.build_object_schema(related=titles_schema), inputs
            )
            selected_paths |= {candidates[title].path: None for title in reply["related"]}
    if not selected_paths:
        raise model_input.JobSkippedError("no page is related")
    revision = Revision([], [], list(selected_paths)[:_MAX_LINKS])

    def write_links(writer: drafts.DraftWriter) -> None:
        current = Note(subject, writer.transaction.read_text(subject))
        if current.get_property_text("render_hash") == current.render_hash:
            writer.extend_rendered_page(current, revision)
        else:
            writer.revise_page(subject, revision)

    return drafts.commit_drafts(vault, "crosslink", write_links)

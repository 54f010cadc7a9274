"""The `curate` job, which distils a conversation, chronicle day or thread into pages."""

from typing import Any

from awiki.curation import distillation, drafts
from awiki.curation.jobs import model_input
from awiki.curation.jobs.model_client import SECTIONS_SCHEMA, ModelClient
from awiki.curation.llm import chunker, json_schema
from awiki.curation.revisions import Revision
from awiki.pages import page_schema
from awiki.vault.vault import Vault

_MAX_PAGES_PER_CALL = 6


def run_curate_job(vault: Vault, subject: str, model: ModelClient) -> str:
    """Draft pages that cite the source at `subject` from its undistilled lines."""
    source = model_input.load_public_note(vault, subject)
    text = distillation.get_undistilled_text(source)
    if not text.strip():
        raise model_input.JobSkippedError("the source is already distilled")
    vault_schema = page_schema.load_schema(vault)
    topics_by_type = vault_schema.topics_by_type
    type_field = {"type": json_schema.build_enum_schema(topics_by_type)} if topics_by_type else {}
    item_schema = json_schema.build_object_schema(
        title=json_schema.STRING_SCHEMA, **type_field, sections=SECTIONS_SCHEMA
    )
    reply_schema = json_schema.build_object_schema(
        pages=json_schema.build_array_schema(item_schema, _MAX_PAGES_PER_CALL)
    )
    project = source.get_property_text("project")
    pages: list[dict[str, Any]] = []
    for chunk in chunker.split_into_chunks(text):
        previews = model_input.format_page_previews(
            vault, model_input.find_related_pages(vault, chunk)
        )
        inputs = {
            "The wiki's conventions and page types": vault_schema.text,
            "Related pages; to add sections to one, use its title": previews,
            "Titles that you wrote from earlier parts": "\n".join(page["title"] for page in pages),
            "The source's project": project,
            "Source": chunk,
        }
        pages += model.request_reply("curate", reply_schema, inputs)["pages"]

    def write_pages(writer: drafts.DraftWriter) -> None:
        # The source may have been deleted or made private during the model call.
        model_input.load_public_note(vault, subject)
        for page in pages:
            page_type = page.get("type", "")
            properties = {"type": page_type, "project": project}
            revision = Revision(drafts.parse_sections(page["sections"]), [subject], [])
            writer.upsert_page(page["title"], topics_by_type.get(page_type), properties, revision)
        distillation.set_progress(
            writer.transaction, subject, distillation.count_body_lines(source)
        )

    return drafts.commit_drafts(vault, "curate", write_pages)

"""The `code_folder` and `code_page` jobs, which create and update pages about watched code."""

from awiki.core.errors import ConflictError
from awiki.curation import code_coverage, drafts
from awiki.curation.code_coverage import Coverage
from awiki.curation.jobs import model_input
from awiki.curation.jobs.model_client import SECTIONS_SCHEMA, ModelClient
from awiki.curation.llm import chunker, json_schema
from awiki.curation.revisions import Revision
from awiki.index import catalog, database
from awiki.markdown.note import Note
from awiki.vault.vault import Vault


def format_code_listing(watched: Coverage, paths: set[str]) -> str:
    """Return the content of the files and directories in `paths`, under one heading per file.

    A path that no longer exists gets a placeholder.
    """
    contents = {
        path: code_coverage.read_code_file(watched.subscription.location, path)
        for path in watched.expand_to_files(paths)
    }
    contents |= dict.fromkeys(sorted(paths - watched.files - watched.directories), "")
    return "\n".join(
        f"## {watched.format_citation(path)}\n{content or '(This no longer exists.)'}"
        for path, content in contents.items()
    )


_NEW_PAGE_SCHEMA = json_schema.build_object_schema(sections=SECTIONS_SCHEMA)
_NEW_PAGE_TOPIC = "projects"


def run_code_directory_job(vault: Vault, subject: str, model: ModelClient) -> str:
    """Draft a page about the directory `subject`, which has the form `ID/DIRECTORY/`."""
    watched = _require_uncovered_directory(vault, subject)
    directory = subject.partition("/")[2]
    listing = format_code_listing(watched, {directory})
    reply = model.request_cumulative_reply("code", _NEW_PAGE_SCHEMA, "Code", listing)
    revision = Revision(drafts.parse_sections(reply["sections"]), [subject], [])
    properties = {"type": "module" if directory else "overview", "project": watched.project}

    def write_page(writer: drafts.DraftWriter) -> None:
        # A page may have started to cite the directory during the model call.
        _require_uncovered_directory(vault, subject)
        writer.create_page(f"Code in {subject.rstrip('/')}", _NEW_PAGE_TOPIC, properties, revision)

    return drafts.commit_drafts(vault, "draft", write_page)


def _require_uncovered_directory(vault: Vault, subject: str) -> code_coverage.Coverage:
    """Return the coverage in which no page cites `subject`, or raise `JobSkippedError`."""
    for watched in code_coverage.load_all_coverage(vault):
        if subject in map(watched.format_citation, watched.list_uncovered_directories()):
            return watched
    raise model_input.JobSkippedError("the directory is covered by a page, or is no longer watched")


_PAGE_UPDATE_SCHEMA = json_schema.build_object_schema(sections={**SECTIONS_SCHEMA, "minItems": 0})


def run_code_page_job(vault: Vault, subject: str, model: ModelClient) -> str:
    """Update the page at `subject` from its cited code. Sections are replaced, never removed."""
    page = model_input.load_public_note(vault, subject)
    page_filter = model_input.build_context_filter(vault).require_values("path", [subject])
    if not database.query_index(vault, lambda db: catalog.list_pages(db, page_filter)):
        raise model_input.JobSkippedError(
            "the page is outside context.folders; no model may read it"
        )
    cited_roots = [
        watched
        for watched in code_coverage.load_all_coverage(vault)
        if subject in watched.citations
    ]
    if not any(watched.expand_to_files(watched.citations[subject]) for watched in cited_roots):
        raise model_input.JobSkippedError(
            "the cited code no longer exists; update the page manually"
        )
    listing = "\n".join(
        format_code_listing(watched, watched.citations[subject]) for watched in cited_roots
    )
    renewals = code_coverage.renew_entries(cited_roots, subject)
    sections = []
    for chunk in chunker.split_into_chunks(page.body):
        reply = model.request_cumulative_reply(
            "code", _PAGE_UPDATE_SCHEMA, "Code", listing, inputs={"Page": chunk}
        )
        sections += drafts.parse_sections(reply["sections"])

    def write_page(writer: drafts.DraftWriter) -> None:
        if Note(subject, writer.transaction.read_text(subject)).render_hash != page.render_hash:
            raise ConflictError(f"{subject} was edited during the model call")
        writer.revise_page(subject, Revision(sections, [], [], page.render_hash, renewals))

    return drafts.commit_drafts(vault, "redraft", write_page)

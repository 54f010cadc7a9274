"""`/page/PATH`: a note with its properties, outline, backlinks, cited code and history."""

import json
import os

from markupsafe import Markup

from awiki.core import files
from awiki.index.link_graph import LinkGraph
from awiki.markdown import links, names, private_spans
from awiki.markdown.note import Note
from awiki.pages import page_history, show
from awiki.search import feedback, staleness
from awiki.server.viewer import attachments, urls
from awiki.server.viewer.citations import CitationChecker
from awiki.server.viewer.context import TemplateVariables, ViewContext
from awiki.server.viewer.note_renderer import MAX_RENDERED_CHARS, NoteRenderer
from awiki.vault import layout

_MAX_BACKLINKS = 100
_MAX_CHANGES = 10
# These are shown elsewhere on the page, or are only for awiki itself.
_OMITTED_PROPERTIES = ("title", "draft_hash", staleness.SCAN_MARK_PROPERTY, feedback.PROPERTY)


def _render_properties(
    note: Note, renderer: NoteRenderer, citation_entries: list[str]
) -> dict[str, list[str]]:
    rendered: dict[str, list[str]] = {}
    for name, value in note.properties.items():
        items = [
            item if isinstance(item, str) else json.dumps(item, ensure_ascii=False, default=str)
            for item in (value if isinstance(value, list) else [value])
            if item and item not in citation_entries
        ]
        items = list(filter(None, map(private_spans.remove_private_spans, items)))
        if items and name in ("tags", "tag"):
            rendered[name] = [
                Markup('<a class="tag" href="{}">#{}</a>').format(
                    urls.build_url("/search", tag=tag), tag
                )
                for tag in note.property_tags
            ]
        elif items and name not in _OMITTED_PROPERTIES:
            rendered[name] = [renderer.render_property(item, note.path) for item in items]
    return rendered


def _list_backlinks(context: ViewContext, link_graph: LinkGraph, path: str) -> TemplateVariables:
    sources = sorted(link_graph.find_incoming_edges([path], include_private=False).keys() - {path})
    pages = context.list_titles(sources)
    return {"backlinks": pages[:_MAX_BACKLINKS], "backlink_count": len(pages)}


def _describe_attachment(context: ViewContext, path: str) -> TemplateVariables:
    """Return how to show a file that is no note: as media, as text, or only as a download."""
    file_path, media_type = context.vault.resolve_path(path), attachments.get_media_type(path)
    size, text = os.path.getsize(file_path), ""
    if not media_type and size <= MAX_RENDERED_CHARS:
        content = files.read_bytes(file_path) or b""
        text = "" if b"\0" in content else content.decode(errors="replace")
    return {
        "title": os.path.basename(path),
        "element": media_type.partition("/")[0],
        "size": size,
        "text": private_spans.remove_private_spans(text),
    }


def build_view(context: ViewContext) -> TemplateVariables:
    vault = context.vault
    path = context.find_file(context.request.path[1:].partition("/")[2])
    link_graph = LinkGraph(vault)
    renderer = NoteRenderer(context, link_graph)
    variables = _list_backlinks(context, link_graph, path) | {
        "path": path,
        "obsidian_url": urls.build_obsidian_url(vault.root, path, is_local=not context.token),
    }
    if names.is_canvas(path):
        cards = Note(path, links.extract_canvas_text(context.load_note(path).text))
        variables["body"] = renderer.render_note(cards)
    if not names.is_note(path):
        return variables | _describe_attachment(context, path)
    note = context.load_note(path)
    page = context.get_pages([path]).get(path)
    entries = staleness.list_code_entries(note.properties)
    citations = CitationChecker(context).check_entries(entries)
    problems = (citation.problem for citation in citations if citation.problem)
    changes = []
    is_written = page and page.kind == layout.NOTE and not show.may_be_generated(vault, note)
    if is_written and context.can_call("history"):
        content = files.read_bytes(vault.resolve_path(path)) or b""
        changes = page_history.list_page_changes(vault, path, content, _MAX_CHANGES)
    successor = note.get_property_text("superseded_by")
    return variables | {
        "note": note,
        "page": page,
        "title": private_spans.remove_private_spans(note.title),
        "body": renderer.render_note(note),
        "outline": renderer.outline,
        "is_truncated": renderer.is_truncated,
        "properties": _render_properties(note, renderer, entries),
        "citations": citations,
        "stale_reason": next(problems, "") or staleness.describe_staleness(note.properties),
        "successor": successor and renderer.render_property(successor, path),
        "is_not_helpful": page and feedback.is_not_helpful(page),
        "changes": changes,
    }

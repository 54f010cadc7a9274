"""`/review`: the queue of decisions, with the text or diff that each needs."""

from collections import Counter

from awiki.core.errors import AwikiError
from awiki.index.catalog import Page
from awiki.index.link_graph import LinkGraph
from awiki.server.viewer import review_queue
from awiki.server.viewer.context import TemplateVariables, ViewContext
from awiki.server.viewer.note_renderer import NoteRenderer

_PAGE_SIZE = 20
_MAX_PREVIEW_CHARS = 4000


def build_view(context: ViewContext) -> TemplateVariables:
    kind, project = context.get_parameter("kind"), context.get_parameter("project")
    items = [
        item
        for item in review_queue.list_review_items(context)
        if not project or (item.page and item.page.project.lower() == project.lower())
    ]
    counts = Counter(item.kind for item in items)
    items = [item for item in items if kind in ("", item.kind)]
    # Deciding the last item of the last page must not leave an empty page.
    offset = min(context.get_offset(), max(len(items) - 1, 0) // _PAGE_SIZE * _PAGE_SIZE)
    renderer = NoteRenderer(context, LinkGraph(context.vault))

    def render_preview(page: Page) -> str:
        try:
            return renderer.render_note(context.load_note(page.path), _MAX_PREVIEW_CHARS)
        except AwikiError:
            return ""

    return {
        "items": items[offset : offset + _PAGE_SIZE],
        "counts": counts,
        "kind": kind,
        "project": project,
        "offset": offset,
        "page_size": _PAGE_SIZE,
        "has_more": len(items) > offset + _PAGE_SIZE,
        "render_preview": render_preview,
        "compute_hash": context.compute_file_hash,
    }

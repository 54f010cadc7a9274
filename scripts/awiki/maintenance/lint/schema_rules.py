"""The SECTIONS lint rule: a page must have the sections that its type requires."""

from collections.abc import Iterator

from awiki.maintenance.lint.context import LintContext
from awiki.maintenance.lint.finding import WARNING, Finding
from awiki.markdown import names
from awiki.pages import page_schema
from awiki.vault import layout

_EXEMPT_STATUSES = ("draft", "superseded")


def check_required_sections(context: LintContext) -> Iterator[Finding]:
    """Yield a finding for each page that lacks a section that SCHEMA.md requires.

    Pages rendered from a source, and the pre-existing notes of an adopted vault, are exempt.
    A heading matches by prefix, so "Why we chose it" satisfies "Why".
    """
    schema_path = page_schema.get_schema_path(context.vault)
    if schema_path not in context.pages or not context.can_read(schema_path):
        return
    page_types = page_schema.parse_page_types(context.load_note(schema_path))
    sections_by_type = {page_type.name: page_type.sections for page_type in page_types}
    for page, note_facts in context.checked_notes:
        required = sections_by_type.get(names.normalize_name(page.type))
        if not required or page.kind != layout.NOTE or page.status.lower() in _EXEMPT_STATUSES:
            continue
        if "render_hash" in page.properties or not names.is_within(
            page.path, context.vault.managed_directory
        ):
            continue
        outline_headings, _ = note_facts.load_outline()
        headings = [_normalize_heading(text) for level, text in outline_headings if level > 1]
        missing = [
            section
            for section in required
            if not any(heading.startswith(_normalize_heading(section)) for heading in headings)
        ]
        if missing:
            message = f"{schema_path} requires these sections in a {page.type} page; add them"
            yield Finding("SECTIONS", WARNING, page.path, 1, ", ".join(missing), message)


def _normalize_heading(heading: str) -> str:
    """Return the slug of `heading` with a trailing hyphen, so that prefixes match whole words."""
    return names.make_slug(heading) + "-"

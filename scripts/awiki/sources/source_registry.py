"""The mapping between sources and the pages rendered from them, wherever those were moved."""

__lazy_modules__ = ["awiki.index"]

import os
import posixpath
import re

from awiki.core import platform
from awiki.core.errors import AwikiError
from awiki.core.record import Record
from awiki.index import catalog, database, entries, lookup, visibility
from awiki.markdown import frontmatter, names
from awiki.sources import origins
from awiki.vault import archive, layout
from awiki.vault.vault import Vault


def _get_home_relative_path(origin: str) -> str:
    """Return the path of `origin` relative to a Linux or macOS home directory, or ""."""
    match = re.fullmatch(r"(?:/root|(?:/[^/]+)*?/(?:home|Users)/[^/]+)/(.+)", origin)
    return match[1] if match else ""


class SourceEntry(Record):
    """The archived file `raw` and its `pages`: none if the page was deleted, several if copied.

    `origin` is "" if neither a page nor a sidecar records it. `is_legacy` means that the page does
    not record it, as with pages that agent-wiki-kb wrote.
    """

    raw_path: str
    pages: list[str]
    origin: str
    is_legacy: bool = False

    @property
    def page(self) -> str:
        """The only page, or "". Raises AmbiguousError if there are several."""
        if len(self.pages) > 1:
            hint = "remove `sources` and `render_hash` from the copy"
            raise lookup.AmbiguousNameError(f"the page of {self.raw_path}", self.pages, hint)
        return self.pages[0] if self.pages else ""


class SourceRegistry:
    """A snapshot of the sources of `vault`. An origin is read from the page or from the sidecar."""

    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        page_filter = catalog.PageFilter().require_possible_source()
        page_filter.exclude_values("base_kind", [layout.SOURCE, layout.SESSION])
        pages = database.query_index(vault, lambda db: catalog.list_pages(db, page_filter))
        self._unparsable_pages = [page for page in pages if page.problem]
        self._by_origin: dict[str, SourceEntry] = {}
        self.by_raw_path: dict[str, SourceEntry] = {}
        self._add_pages(pages)
        self._add_sidecars()
        self._legacy_by_name = {
            names.normalize_name(posixpath.basename(raw_path)): entry
            for raw_path, entry in self.by_raw_path.items()
            if entry.is_legacy and entry.pages
        }

    def _add_pages(self, pages: list[catalog.Page]) -> None:
        raw_directory = self._vault.get_managed_path("raw")
        for page in pages:
            raw_path, properties = archive.find_raw_path(self._vault, page), page.properties
            if raw_path and not self._vault.policy.is_in_scope(raw_path):
                continue
            if raw_path and page.kind == layout.PRIVATE:
                # The index holds no properties of a private page.
                properties = entries.load_note(self._vault.root, page.path)[0].properties
            origin = properties.get("source_file") or properties.get("source_url")
            origin = origin if isinstance(origin, str) else ""
            render_hash = frontmatter.coerce_text(properties.get("render_hash"))
            if not raw_path and origin and render_hash:
                self._by_origin[origins.get_comparison_key(origin)] = SourceEntry(
                    "", [page.path], origin
                )
            elif posixpath.dirname(raw_path) == raw_directory and (render_hash or origin):
                entry = self.by_raw_path.setdefault(
                    raw_path, SourceEntry(raw_path, [], origin, not origin)
                )
                entry.pages.append(page.path)

    def _add_sidecars(self) -> None:
        """Add the sources without a page. A sidecar is read only if no page records the origin."""
        raw_directory = self._vault.get_managed_path("raw")
        file_names = set(archive.list_raw_file_names(self._vault))
        for name in sorted(file_names):
            raw_path = f"{raw_directory}/{name}"
            if raw_path not in self.by_raw_path and archive.get_sidecar_path(name) in file_names:
                self.by_raw_path[raw_path] = SourceEntry(raw_path, [], "")
        for entry in sorted(self.by_raw_path.values(), key=lambda entry: not entry.pages):
            if not entry.origin and (sidecar := archive.read_sidecar(self._vault, entry.raw_path)):
                entry.origin = sidecar.source
            existing_entry = self._by_origin.setdefault(
                origins.get_comparison_key(entry.origin), entry
            )
            if not existing_entry.raw_path:
                entry.pages = entry.pages or existing_entry.pages
                self._by_origin[origins.get_comparison_key(entry.origin)] = entry
            elif entry.origin and entry is not existing_entry:
                # A client can add a public source with a private one's origin. Each keeps its own.
                is_remote = self._vault.policy.is_remote
                if self.can_read(entry) == is_remote != self.can_read(existing_entry):
                    self._by_origin[origins.get_comparison_key(entry.origin)] = entry

    def add_entry(self, entry: SourceEntry) -> None:
        self.by_raw_path[entry.raw_path] = self._by_origin[
            origins.get_comparison_key(entry.origin)
        ] = entry
        self._legacy_by_name.pop(names.normalize_name(posixpath.basename(entry.raw_path)), None)

    def find_by_origin(self, origin: str) -> SourceEntry | None:
        return self._by_origin.get(origins.get_comparison_key(origin))

    def can_read(self, entry: SourceEntry) -> bool:
        """Return whether the caller may read the archived file and every page of `entry`."""
        return bool(self.filter_readable([entry]))

    def filter_readable(self, source_entries: list[SourceEntry]) -> list[SourceEntry]:
        """Return those of `source_entries` for which `can_read` holds, with one index query."""
        path_sets = [{entry.raw_path, *entry.pages} - {""} for entry in source_entries]
        readable_paths = visibility.filter_readable(self._vault, set().union(*path_sets))
        pairs = zip(source_entries, path_sets, strict=True)
        return [entry for entry, paths in pairs if paths <= readable_paths]

    def find_legacy_by_name(self, origin: str) -> SourceEntry | None:
        """Return the legacy source with the file name of `origin`, if its own file is missing.

        agent-wiki-kb identified source files by name only.
        """
        entry = self._legacy_by_name.get(names.normalize_name(posixpath.basename(origin)))
        if not entry or origins.is_http_url(origin) or origins.is_http_url(entry.origin):
            return None
        is_own_origin = platform.to_slashes(entry.origin).endswith(f"/{entry.raw_path}")
        return entry if is_own_origin or not os.path.exists(entry.origin) else None

    def find_by_home_relative_path(self, origin: str) -> SourceEntry | None:
        """Return the source that another machine read from the same home-relative path."""
        if not (relative_path := _get_home_relative_path(origin)):
            return None
        for entry in self.by_raw_path.values():
            is_same_file = _get_home_relative_path(entry.origin) == relative_path
            if is_same_file and entry.pages and not os.path.exists(entry.origin):
                return entry
        return None

    def check_no_unparsable_page(self, origin: str, raw_path: str) -> None:
        """Raise AwikiError if an unparsable note may be the page of `origin` or `raw_path`.

        Creating the page again would then duplicate it.
        """
        for page in self._unparsable_pages:
            note, _, read_error = entries.load_note(self._vault.root, page.path)
            header = note.text[: note.yaml_end]
            if origin in header or (
                raw_path and (archive.get_stem(raw_path) in header or read_error == entries.EVICTED)
            ):
                raise AwikiError(
                    f"its page may be {page.path} ({page.problem}); fix that note first"
                )

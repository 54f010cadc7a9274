"""The link graph: the stored links, resolved against the files that exist at query time."""

from functools import cached_property, lru_cache

from awiki.core.record import Record
from awiki.index import catalog, database
from awiki.index.link_table import LinkTable, get_link_name
from awiki.markdown.link_resolver import LinkResolver

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from awiki.index.link_table import LinksBySource
    from awiki.vault.vault import Vault

# The resolved path (None for a broken link), then the link's target, anchor, line and full text.
type Edge = tuple[str | None, str, str, int, str]
type EdgesBySource = dict[str, list[Edge]]


class BrokenLink(Record):
    """A link whose target is removed. `now` is the file that it resolves to instead, if any."""

    path: str
    line: int
    link: str
    now: str | None

    path_fields = ("path", "now")


# A server's worker asks for the same listing on each request.
@lru_cache(1)
def _group_by_link_name(directory_contents: tuple[tuple[str, str], ...]) -> dict[str, list[str]]:
    paths_by_name: dict[str, list[str]] = {}
    for directory, joined_names in directory_contents:
        prefix = f"{directory}/" if directory else ""
        for name in joined_names.split("/"):
            paths_by_name.setdefault(get_link_name(name), []).append(prefix + name)
    return paths_by_name


class LinkGraph:
    """The links between the files of `vault`. Create one per operation, inside a `ScanScope`.

    Results include private notes and `raw/`, so callers must filter them. The methods read only
    the rows that they need; `edges`, `backlinks` and `resolver` load the whole vault.
    """

    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._table = LinkTable(vault)
        self._resolvers: dict[str, LinkResolver] = {}

    @property
    def unreadable_canvases(self) -> list[str]:
        return self._table.unreadable_canvases

    @cached_property
    def _directory_contents(self) -> list[tuple[str, str]]:
        return database.query_index(self._vault, catalog.list_directory_contents)

    @property
    def directories(self) -> list[str]:
        """The directories that directly contain files."""
        return [directory for directory, _ in self._directory_contents]

    @cached_property
    def _paths_by_link_name(self) -> dict[str, list[str]]:
        return _group_by_link_name(tuple(self._directory_contents))

    def list_notes_with_private_spans(self) -> list[str]:
        """Return the notes that may have more links than their edges, which omit private spans."""
        return database.query_index(self._vault, catalog.list_notes_with_private_spans)

    def list_candidates(self, target: str) -> list[str]:
        """Return every file that could compete for a link to the target or path `target`."""
        return list(self._paths_by_link_name.get(get_link_name(target), ()))

    def get_resolver(self, target: str) -> LinkResolver:
        """Return a resolver that is valid for `target` and for other links to its file name."""
        if target not in self._resolvers:
            self._resolvers[target] = LinkResolver(self.list_candidates(target))
        return self._resolvers[target]

    def resolve_link(self, target: str, source: str) -> str | None:
        """Return the path that `target` refers to in the file `source`, or None."""
        return self.get_resolver(target).resolve_target(target, source)

    def _resolve_links(self, links_by_source: LinksBySource) -> EdgesBySource:
        return {
            source: [(self.resolve_link(link[0], source), *link) for link in source_links]
            for source, source_links in links_by_source.items()
        }

    def get_outgoing_edges(self, sources: Iterable[str]) -> EdgesBySource:
        """Return the edges, in text order, of each of `sources` that is a note or canvas."""
        return self._resolve_links(self._table.get_outgoing_links(sources))

    def find_incoming_edges(
        self, paths: Iterable[str], *, include_private: bool = True
    ) -> EdgesBySource:
        """Return the edges that name a file and resolve to one of `paths`, in text order.

        Unless `include_private`, the result may omit edges from private files.
        """
        target_paths = set(paths)
        link_names = set(map(get_link_name, target_paths))
        candidates = self._table.find_links_by_name(link_names, include_private=include_private)
        return {
            source: matches
            for source, edges in self._resolve_links(candidates).items()
            if (matches := [edge for edge in edges if edge[0] in target_paths])
        }

    @cached_property
    def resolver(self) -> LinkResolver:
        """A resolver for every file of the vault."""
        return LinkResolver(database.query_index(self._vault, catalog.list_files))

    @cached_property
    def edges(self) -> EdgesBySource:
        """The edges of every note and canvas, in text order."""
        resolve = self.resolver.resolve_target
        return {
            source: [(resolve(link[0], source), *link) for link in source_links]
            for source, source_links in self._table.get_all_links().items()
        }

    @cached_property
    def backlinks(self) -> dict[str, set[str]]:
        """For every file that is linked to, the other files that link to it."""
        return invert_edges(self.edges)


def invert_edges(edges_by_source: EdgesBySource) -> dict[str, set[str]]:
    """Return the sources of `edges_by_source` by resolved path, without self-links."""
    sources_by_path: dict[str, set[str]] = {}
    for source, edges in edges_by_source.items():
        for edge in edges:
            if edge[0] and edge[0] != source:
                sources_by_path.setdefault(edge[0], set()).add(source)
    return sources_by_path

"""Queries about pages and files. Each takes the connection that `query_index` provides."""

import marshal

from awiki.core import projects
from awiki.core.record import Record
from awiki.index import scanner, tables
from awiki.markdown import names
from awiki.vault import layout

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from sqlite3 import Connection
    from typing import Any

    from awiki.vault.access_policy import AccessPolicy

_PAGE_COLUMNS = (
    "id, path, iif(kind = 'canvas', 'note', kind), base_kind, title,"
    " topic, type, project, status, created, updated, problem"
)
_HAS_KEY = "pages.id IN (SELECT page FROM keys WHERE key = ?)"
_HAS_TAG = "pages.id IN (SELECT page FROM keys WHERE key = ? OR key BETWEEN ? AND ?)"
# Notes whose properties are not in the index. Must equal the condition of the index `opaque_pages`.
IS_NOTE = "pages.base_kind != 'canvas'"
_HAS_ID = "pages.rowid IN"
_IS_OPAQUE = "problem != '' OR kind = 'private'"


class Page(Record):
    """An indexed note.

    `kind` is one of the constants of `awiki.vault.layout`. It is `PRIVATE` also for a source or
    conversation that a private page cites; `base_kind` is the kind without that inheritance.
    """

    id: int
    path: str
    kind: str
    base_kind: str
    title: str
    topic: str
    type: str
    project: str
    status: str
    created: str
    updated: str
    problem: str
    tags: list[str]
    aliases: list[str]
    sources: list[str]
    properties: dict[str, Any]


class PageFilter:
    """A builder for a SQL condition on `pages`. Each method adds a clause and returns `self`."""

    def __init__(self) -> None:
        self.clauses: list[str] = []
        self.values: list[object] = []

    @property
    def sql(self) -> str:
        return " AND ".join(self.clauses) or "1"

    def add_clause(self, clause: str, *values: object) -> PageFilter:
        """Require the SQL `clause`, whose placeholders are bound to `values`."""
        self.clauses.append(f"({clause})")
        self.values += [
            tables.replace_surrogates(value) if isinstance(value, str) else value
            for value in values
        ]
        return self

    def require_readable(self, policy: AccessPolicy) -> PageFilter:
        """Require that `policy` allows reading the page."""
        return self.add_clause(policy.sql_predicate)

    def require_values(self, column: str, values: Sequence[object]) -> PageFilter:
        """Require that `column` equals one of `values`."""
        return self.add_clause(f"pages.{column} IN ({', '.join('?' * len(values))})", *values)

    def exclude_values(
        self, column: str, values: Sequence[str], *, ignore_case: bool = False
    ) -> PageFilter:
        """Require that `column` equals none of `values`."""
        collation = " COLLATE NOCASE" if ignore_case else ""
        return self.add_clause(
            f"pages.{column}{collation} NOT IN ({', '.join('?' * len(values))})", *values
        )

    def require_name(self, name: str) -> PageFilter:
        """Require that `name` is the file stem, the title or an alias, ignoring case."""
        return self.add_clause(_HAS_KEY, tables.NAME_KEY + names.normalize_name(name))

    def require_source(self, source: str) -> PageFilter:
        """Require that `sources` contains the path or URL `source`, or a link to it by name."""
        clause = "pages.id IN (SELECT page FROM keys WHERE key IN (?, ?))"
        return self.add_clause(clause, *_build_citation_keys(source))

    def require_possible_property(self, name_fragment: str) -> PageFilter:
        """Require that a property's name may contain `name_fragment`. Matches are a superset.

        Private and unparsable notes always match, since their properties are not indexed.
        """
        return self.add_clause(f"instr(details, CAST(? AS BLOB)) OR {_IS_OPAQUE}", name_fragment)

    def require_possible_source(self) -> PageFilter:
        """The indexed form of `require_possible_property("source")`, which every ingest needs."""
        return self.add_clause(tables.MAY_HAVE_SOURCE)

    def require_directories(self, directories: Sequence[str]) -> PageFilter:
        """Require that the page is below one of `directories`, ignoring ASCII case."""
        prefixes = [directory.removeprefix("./").strip("/") + "/" for directory in directories]
        if "/" in prefixes or "./" in prefixes:
            return self
        clauses = (f"substr(pages.path, 1, {len(text)}) = ? COLLATE NOCASE" for text in prefixes)
        return self.add_clause(" OR ".join(clauses) or "0", *prefixes)

    def require_ids(self, page_ids: Iterable[int]) -> PageFilter:
        """Require that the page's id is in `page_ids`."""
        return self.add_clause(f"{_HAS_ID} ({', '.join(map(str, page_ids))})")

    def require_labels(
        self,
        topic: str | None,
        tag: str | None,
        type: str | None = None,
        project: str | None = None,
    ) -> PageFilter:
        """Require each argument that is not empty. `tag` also matches the tags nested under it."""
        if topic:
            self.add_clause(_HAS_KEY, tables.TOPIC_KEY + names.normalize_name(topic.strip("/")))
        if tag:
            key = tables.TAG_KEY + names.normalize_name(tag.lstrip("#"))
            self.add_clause(_HAS_TAG, key, key + "/", key + "/\U0010ffff")
        if type:
            self.add_clause("pages.type = ? COLLATE NOCASE", type)
        if project:
            self.add_clause(*build_project_condition(project))
        return self


def build_project_condition(project: str) -> tuple[str, *tuple[str, ...]]:
    """Return the SQL condition for the pages of `project`, by any name, and its values."""
    # NOCASE folds only ASCII, so the given spelling is included with the lowercase ones.
    values = (project, *projects.list_names(project)) if project else ()
    return f"pages.project COLLATE NOCASE IN ({', '.join('?' * len(values))})", *values


def _build_citation_keys(path: str) -> tuple[str, str]:
    """Return the keys of a page that cites `path` in full, and of one that cites its file name."""
    path = tables.replace_surrogates(path)
    return tables.build_source_key(path), tables.build_source_key(path.rpartition("/")[2])


def list_pages(db: Connection, page_filter: PageFilter | None = None) -> list[Page]:
    """Return the pages that match `page_filter`, or all pages, ordered by path.

    A canvas is returned only if `page_filter` selects pages by id, as a search does. Its `kind`
    is then `note`, so that it ranks as a written page, and its `base_kind` is `canvas`.
    """
    page_filter = page_filter or PageFilter()
    condition = (
        page_filter.sql if _HAS_ID in page_filter.sql else f"{page_filter.sql} AND {IS_NOTE}"
    )
    query = f"SELECT {_PAGE_COLUMNS}, details FROM pages WHERE {condition} ORDER BY path"
    rows = db.execute(query, page_filter.values)
    # Most columns have few distinct values, which the pages of a large list share.
    shared_values: dict[str, Any] = {}
    share_value = shared_values.setdefault
    return [
        Page(
            page_id,
            path,
            *[share_value(text, text) for text in columns],
            *marshal.loads(details)[1:],
        )
        for page_id, path, *columns, details in rows
    ]


def get_indexed_kinds(db: Connection, paths: Iterable[str]) -> dict[str, str]:
    """Return the kind of each of `paths` that is an indexed note."""
    query = f"SELECT path, kind FROM pages WHERE path = ? AND {IS_NOTE}"
    return dict(
        row for path in paths for row in db.execute(query, (tables.replace_surrogates(path),))
    )


def list_problems(db: Connection) -> list[tuple[str, str]]:
    """Return `(path, problem)` for every note, ordered by path. `problem` is usually ""."""
    return db.execute(f"SELECT path, problem FROM pages WHERE {IS_NOTE} ORDER BY path").fetchall()


def list_opaque_notes(db: Connection) -> list[str]:
    """Return the paths of the private notes and of those that could not be read or parsed."""
    return [path for (path,) in db.execute(f"SELECT path FROM pages WHERE {_IS_OPAQUE}")]


def is_intact(db: Connection) -> bool:
    """Return whether the index passes SQLite's quick integrity check."""
    return bool(db.execute("PRAGMA quick_check(1)").fetchone()[0] == "ok")


def _list_paths(db: Connection, columns: str) -> list[str]:
    paths = []
    for directory, *name_columns in db.execute(f"SELECT path, {columns} FROM directories"):
        prefix = directory + b"/" if directory else b""
        for joined_names in name_columns:
            paths += [
                (prefix + name).decode(errors="replace")
                for name in scanner.split_names(joined_names)
            ]
    return paths


def list_files(db: Connection) -> list[str]:
    """Return every possible link target: notes, attachments, symlinks and evicted files."""
    return _list_paths(db, "notes, other_files")


def list_unindexed_files(db: Connection) -> list[str]:
    """Return those paths of `list_files` that are not indexed notes."""
    canvas_rows = db.execute("SELECT path FROM pages WHERE base_kind = 'canvas'")
    return _list_paths(db, "other_files") + [path for (path,) in canvas_rows]


def list_query_notes(db: Connection) -> list[str]:
    """Return the paths of the notes that contain a query. Private notes are not among them."""
    rows = db.execute(f"SELECT path FROM pages WHERE {_HAS_KEY}", (tables.QUERY_KEY,))
    return [path for (path,) in rows]


def list_notes_with_private_spans(db: Connection) -> list[str]:
    rows = db.execute(f"SELECT path FROM pages WHERE {_HAS_KEY}", (tables.PRIVATE_SPAN_KEY,))
    return [path for (path,) in rows]


def list_directory_contents(db: Connection) -> list[tuple[str, str]]:
    """Return each directory that directly contains files, with their names joined by `/`."""
    return [
        (directory.decode(), b"/".join(filter(None, name_columns)).decode(errors="replace"))
        for directory, *name_columns in db.execute(
            "SELECT path, notes, other_files FROM directories"
        )
        if any(name_columns)
    ]


def get_file_name_keys(db: Connection) -> set[str]:
    """Return the base name of every file, normalized for case-insensitive comparison."""
    joined_names = "/".join(joined for _, joined in list_directory_contents(db))
    return set(names.normalize_name(joined_names).split("/"))


def list_citing_pages(db: Connection, source: str) -> list[Page]:
    """Return the pages that were rendered from the file `source` or cite it."""
    return [
        page for page in list_pages(db, PageFilter().require_source(source)) if page.path != source
    ]


def has_private_citer(db: Connection, path: str) -> bool:
    """Return whether another page that is private in its own right lists `path` in `sources`."""
    query = """
        SELECT 1 FROM keys JOIN pages ON pages.id = keys.page
        WHERE key IN (?, ?) AND base_kind = ? AND path != ? LIMIT 1
    """
    values = (*_build_citation_keys(path), layout.PRIVATE, tables.replace_surrogates(path))
    return db.execute(query, values).fetchone() is not None

"""The request and response of a view, and its access to the vault."""

import re
from typing import Any

from awiki.api import operations, serialization
from awiki.core import files
from awiki.core.errors import AwikiError, BusyError, ForbiddenError, FormatError
from awiki.core.record import Record
from awiki.index import catalog, database, facets, lookup
from awiki.markdown import masked_note
from awiki.markdown.note import Note
from awiki.pages import show
from awiki.search import excerpts
from awiki.server import authorization, sanitizer
from awiki.server.tokens import Token
from awiki.vault import layout
from awiki.vault.vault import Vault

type TemplateVariables = dict[str, Any]

_SETTINGS_PATH = re.compile(r"(?i)(?:^wiki|\.meta)(?:[ _.(-][^/]*)?\.yaml$")


class ViewRequest(Record):
    """`path` is decoded and `url` is not. `parameters` are the query, or the form of a POST.

    `is_fragment` asks for only the template's `results` block.
    """

    path: str
    url: str
    parameters: dict[str, str]
    is_post: bool
    is_fragment: bool
    csrf_token: str


class ViewResponse(Record):
    """The body is `html`, or the content of the file at the absolute `file_path`."""

    status: int
    html: str
    headers: dict[str, str]
    file_path: str = ""


class ViewContext:
    """One `request` on `vault`, which is opened for `token`, or for the owner if that is None."""

    def __init__(self, vault: Vault, token: Token | None, request: ViewRequest) -> None:
        self.vault = vault
        self.token = token
        self.request = request

    def get_parameter(self, name: str) -> str:
        return self.request.parameters.get(name, "").strip()

    def get_offset(self) -> int:
        """Return the parameter `offset` of a paginated list, or 0 if it is not a valid one."""
        text = self.get_parameter("offset")
        return int(text) if text.isdecimal() and len(text) < 7 else 0

    def require_permission(self, operation_name: str) -> None:
        """Raise ForbiddenError unless the caller has the role that `operation_name` needs."""
        if self.token:
            authorization.authorize_operation(self.token, operation_name)

    def can_call(self, operation_name: str) -> bool:
        try:
            self.require_permission(operation_name)
        except ForbiddenError:
            return False
        return True

    def call_operation(self, operation_name: str, /, **arguments: object) -> Any:
        """Run `operation_name`, authorized exactly as a request to the HTTP API is."""
        if self.token:
            body = serialization.encode_json(arguments)
            arguments = authorization.authorize_request(
                self.vault, self.token, operation_name, body
            )
        return operations.load_function(operation_name)(self.vault, **arguments)

    def list_files(self, name: str) -> list[str]:
        """Return the readable files that have the path, title or alias `name`."""
        if name.startswith(("/", "~/")) or ".." in name.split("/") or "\0" in name:
            return []
        try:
            paths = lookup.list_matching_paths(self.vault, name)
        except BusyError, FormatError:
            raise
        except AwikiError:
            # A symlink leads out of the vault.
            return []
        # Settings and sidecars name private directories and pages, also for the owner.
        return [path for path in paths if not _SETTINGS_PATH.search(path)]

    def find_file(self, name: str) -> str:
        """Return the readable file for the path, title or alias `name`.

        A private file, and a path outside the vault, raise the same error as a missing one.
        """
        if not (paths := self.list_files(name)):
            raise lookup.create_not_found_error(name)
        if len(paths) > 1:
            raise lookup.AmbiguousNameError(name, paths)
        return paths[0]

    def load_note(self, path: str) -> Note:
        """Return the note at `path`, a result of `find_file`. This is not counted as a read."""
        return masked_note.remove_spans(show.load_readable_note(self.vault, path, path)[0])

    def compute_file_hash(self, path: str) -> str:
        """Return the hash that a form sends, so that a later edit of `path` is noticed."""
        return show.compute_content_hash(files.read_bytes(self.vault.resolve_path(path)) or b"")

    def create_filter(self, *kinds: str) -> catalog.PageFilter:
        """Return a filter for the readable pages of `kinds`, by default the written ones."""
        page_filter = catalog.PageFilter().require_readable(self.vault.policy)
        return page_filter.require_values("kind", kinds or [layout.NOTE])

    def list_pages(self, page_filter: catalog.PageFilter) -> list[catalog.Page]:
        """Return the readable pages in `page_filter`, with secrets redacted from their titles."""
        page_filter.require_readable(self.vault.policy)
        pages = database.query_index(self.vault, lambda db: catalog.list_pages(db, page_filter))
        return redact_titles(pages)

    def get_pages(self, paths: list[str]) -> dict[str, catalog.Page]:
        """Return the readable pages among `paths`, by path."""
        page_filter = catalog.PageFilter().require_values("path", paths)
        return {page.path: page for page in self.list_pages(page_filter)} if paths else {}

    def list_titles(self, paths: list[str]) -> list[tuple[str, str, str]]:
        """Return the path, redacted title and type of each readable page among `paths`."""
        page_filter = self.create_filter(layout.NOTE, layout.SESSION).require_values("path", paths)
        rows = database.query_index(self.vault, lambda db: facets.list_titles(db, page_filter))
        titles = excerpts.redact_text("\n".join(row[1] for row in rows)).split("\n")
        if len(titles) != len(rows):
            titles = [excerpts.redact_text(row[1]) for row in rows]
        return [(row[0], title, row[2]) for row, title in zip(rows, titles, strict=True)]

    def describe_error(self, error: AwikiError) -> str:
        """Return the message of `error`, for a server's client without the server's paths."""
        return sanitizer.sanitize_message(self.vault.root, str(error)) if self.token else str(error)


def redact_titles(pages: list[catalog.Page]) -> list[catalog.Page]:
    """Redact the secrets in the titles of `pages`, in place, and return `pages`."""
    titles = "\n".join(page.title for page in pages)
    if excerpts.redact_text(titles) != titles:
        for page in pages:
            page.title = excerpts.redact_text(page.title)
    return pages

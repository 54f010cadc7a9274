"""The files of a watched code directory, and the pages that cite them."""

import json
import os
import re
import stat
import tempfile

from awiki.core import code_citations, files, git_program, platform, projects
from awiki.core.errors import AwikiError, NotFoundError
from awiki.core.record import Record
from awiki.index import catalog, database
from awiki.search import staleness
from awiki.sources.subscriptions import registry
from awiki.vault import layout
from awiki.vault.vault import Vault

_MAX_CODE_FILES = 50_000
_MAX_CODE_FILE_BYTES = 256 << 10
_LS_FILES_COMMAND = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
# Dot files, third-party code, generated files, and files that contain keys.
_EXCLUDED_PATH = re.compile(
    r"(?i)(?:^|/)(?:\.|(?:node_modules|__pycache__|site-packages|vendor)/|id_(?:rsa|dsa|ec|ed)\w*$"
    r"|(?:secrets?|credentials)\.(?:ya?ml|json|toml|ini|txt)$)"
    r"|(?:[.-]lock(?:\.\w+)?|\.(?:min\.\w+|map|svg|sum|log|csv|pem|key|env|tfvars|tfstate))$"
)

# Maps a relative path to the file's size, ctime in ns, digest ("" unless it is text) and citation
# fingerprint. A snapshot of 0.1.0 has no fingerprints.
type Snapshot = dict[str, tuple[int, int, str, *tuple[str, ...]]]


def take_snapshot(root: str, previous: Snapshot, vault_root: str) -> Snapshot:
    """Return the state of the files under `root`, excluding those under `vault_root`.

    A file is read only if its size or ctime differs from its entry in `previous`.
    """
    if not os.path.isdir(root):
        raise NotFoundError(f"{root} no longer exists; restore it, or run `awiki source remove`")
    paths = [
        path
        for path in _list_unignored_files(root)
        if path and path.isprintable() and not _EXCLUDED_PATH.search(path)
    ]
    if len(paths) > _MAX_CODE_FILES:
        raise AwikiError(
            f"{root} has {len(paths)} files, over the limit of {_MAX_CODE_FILES}; "
            "watch some of its subdirectories instead"
        )
    snapshot: Snapshot = {}
    for path in paths:
        absolute_path = os.path.join(root, path)
        try:
            status = os.lstat(absolute_path)
            is_eligible = (
                stat.S_ISREG(status.st_mode) and 0 < status.st_size <= _MAX_CODE_FILE_BYTES
            )
            if not is_eligible or absolute_path.startswith(os.path.join(vault_root, "")):
                continue
            signature = status.st_size, platform.get_change_time_ns(status)
            entry = previous.get(path)
            is_unchanged = entry and len(entry) > 3 and tuple(entry[:2]) == signature
            snapshot[path] = (
                entry if entry and is_unchanged else (*signature, *_hash_file(root, path))
            )
        except FileNotFoundError, NotADirectoryError, PermissionError:
            continue
    return snapshot


def _read_code_bytes(root: str, path: str) -> bytes:
    absolute_path = os.path.normpath(os.path.join(root, path))
    has_symlink = os.path.realpath(absolute_path) != absolute_path
    data = None if has_symlink else files.read_bytes(absolute_path)
    return b"" if not data or b"\0" in data else data


def read_code_file(root: str, path: str) -> str:
    """Return the text of `path` under `root`, or "" if it is binary, missing or symlinked."""
    return _read_code_bytes(root, path).decode(errors="replace")


def _hash_file(root: str, path: str) -> tuple[str, str]:
    """Return the digest and the citation fingerprint of `path`."""
    data = _read_code_bytes(root, path)
    digest = files.compute_sha256(data.decode(errors="replace").encode())[:16] if data else ""
    return digest, code_citations.fingerprint_file(data)


def _list_unignored_files(root: str) -> list[str]:
    """Return the files under `root` that .gitignore does not exclude.

    Git evaluates the patterns. If `root` is not in a repository, a temporary empty one is used.
    """
    completed = git_program.run_unattended(root, *_LS_FILES_COMMAND)
    if not completed.stdout:
        if completed.returncode and b"not a git repository" not in completed.stderr:
            raise AwikiError(f"git cannot list {root}: {os.fsdecode(completed.stderr).strip()}")
        with tempfile.TemporaryDirectory() as git_directory:
            git_program.run_unattended(git_directory, "init", "--quiet", "--bare", "--template=")
            completed = git_program.run_unattended(
                root, f"--git-dir={git_directory}", "--work-tree=.", *_LS_FILES_COMMAND
            )
    return os.fsdecode(completed.stdout).split("\0")


STALE, UNCOVERED = "stale", "uncovered"
_LINE_RANGE_SUFFIX = re.compile(r"(?::\d+(?:-\d+)?|#L\d+(?:-L?\d+)?)$")


class CoverageTask(Record):
    """`subject` is a page path if `kind` is "stale", and `id/directory/` if it is "uncovered".

    `place` is the absolute path of the watched directory.
    """

    kind: str
    subject: str
    place: str


def get_directory(path: str) -> str:
    """Return the directory part of `path`: `src/` for `src/a.py` and `src/`, "" at the root."""
    return path[: path.rfind("/") + 1]


def load_snapshot(vault: Vault, subscription: registry.Subscription) -> Snapshot | None:
    """Return the snapshot saved by the last scan, or None if it is missing or invalid."""
    try:
        data = files.read_bytes(registry.get_state_path(vault, subscription))
        snapshot: Snapshot = json.loads(data or b"")
    except ValueError:
        return None
    return snapshot


class Coverage:
    """The citations from pages to the files in `snapshot`, which defaults to the last scan.

    `citations` maps each page path to the files and directories that it cites. A directory ends
    with a slash and stands for the files directly in it. `fingerprinted` maps a page path to the
    entries of its `code` property that are in the watched directory.
    """

    def __init__(
        self, vault: Vault, subscription: registry.Subscription, snapshot: Snapshot | None = None
    ) -> None:
        self.subscription = subscription
        self.tree = code_citations.WorkingTree(subscription.location)
        self.project = self.tree.project
        # The watched directory, relative to the root of `tree`.
        self.prefix = os.path.join(subscription.location, "")[
            len(os.path.join(self.tree.root, "")) :
        ]
        self._project_names = projects.list_names(self.project)
        if snapshot is None:
            snapshot = load_snapshot(vault, subscription) or {}
        self.files = {path for path, entry in snapshot.items() if entry[2]}
        self.directories = set(map(get_directory, self.files))
        note_filter = catalog.PageFilter().require_values("kind", [layout.NOTE])
        pages = database.query_index(vault, lambda db: catalog.list_pages(db, note_filter))
        self._pages = {page.path: page for page in pages}
        self.citations: dict[str, set[str]] = {}
        self.fingerprinted: dict[str, list[code_citations.Citation]] = {}
        self._source_paths: dict[str, set[str | None]] = {}
        for page in pages:
            resolved = {self._resolve_citation(page, source) for source in page.sources}
            self._source_paths[page.path] = resolved.copy()
            for entry in staleness.list_code_entries(page.properties):
                citation = code_citations.parse_entry(entry)
                if citation and self.has_citation(citation):
                    self.fingerprinted.setdefault(page.path, []).append(citation)
                    resolved.add(citation.path.removeprefix(self.prefix))
            if code_paths := {path for path in resolved if path is not None}:
                self.citations[page.path] = code_paths

    def has_citation(self, citation: code_citations.Citation) -> bool:
        return self.tree.has_citation(citation) and citation.path.startswith(self.prefix)

    def is_tracked_by_scan(self, page_path: str, citation: code_citations.Citation) -> bool:
        """Return whether `citation` is of a whole file that the page also cites in `sources`."""
        path = citation.path.removeprefix(self.prefix)
        is_in_sources = not self._source_paths[page_path].isdisjoint((path, get_directory(path)))
        return is_in_sources and not citation.first_line

    def has_changed_code(self, page_path: str) -> bool:
        """Return whether code in this directory differs from a fingerprint in the page."""
        return any(map(self.tree.describe_change, self.fingerprinted.get(page_path, ())))

    def has_changed_source(self, page_path: str) -> bool:
        """Return whether a file in the page's `sources` differs from the fingerprint of a scan."""
        return any(
            self.is_tracked_by_scan(page_path, citation) and self.tree.describe_change(citation)
            for citation in self.fingerprinted.get(page_path, ())
        )

    def is_reverted(self, page_path: str) -> bool:
        """Return whether a scan marked the page, and all the code that it cites is as it was."""
        properties = self._pages[page_path].properties
        entry_count = len(staleness.list_code_entries(properties))
        return (
            staleness.SCAN_MARK_PROPERTY in properties
            and 0 < entry_count == len(self.fingerprinted.get(page_path, ()))
            and not self.has_changed_code(page_path)
        )

    def _resolve_citation(self, page: catalog.Page, source: str) -> str | None:
        """Return the path in the watched directory that `source` cites, or None.

        `source` may be `id/src/a.py`, an absolute path, or `src/a.py`. The last form counts only if
        `page` does not belong to another project.
        """
        source = os.path.expanduser(_LINE_RANGE_SUFFIX.sub("", source.removeprefix("file://")))
        if os.path.isabs(source):
            source = platform.to_slashes(os.path.realpath(source))
        location = platform.to_slashes(os.path.join(self.subscription.location, ""))
        prefixes = (f"{self.subscription.id}/", location)
        qualified = [f"{source}/"[len(p) : -1] for p in prefixes if f"{source}/".startswith(p)]
        is_same_project = page.project.lower() in ("", *self._project_names, self.subscription.id)
        for path in qualified + ([source.removeprefix("./")] if is_same_project else []):
            for candidate in (path, f"{path}/"):
                if candidate in self.files or candidate in self.directories:
                    return candidate
        return qualified[0] if qualified else None

    def find_citing_pages(self, file_paths: list[str]) -> list[str]:
        """Return the pages that cite one of `file_paths` or its directory."""
        targets = {*file_paths, *map(get_directory, file_paths)}
        return [page for page, code_paths in self.citations.items() if code_paths & targets]

    def expand_to_files(self, code_paths: set[str]) -> list[str]:
        """Return the files that are in `code_paths`, or directly in one of its directories."""
        return sorted(f for f in self.files if f in code_paths or get_directory(f) in code_paths)

    def exclude_retired(self, page_paths: list[str]) -> list[str]:
        """Return `page_paths` without the superseded, deprecated and closed pages."""
        retired = staleness.RETIRED_STATUSES
        return [path for path in page_paths if self._pages[path].status.lower() not in retired]

    def list_stale_pages(self) -> list[str]:
        return [
            path
            for path in self.exclude_retired(list(self.citations))
            if self.has_changed_code(path)
            or (self._pages[path].status.lower() == STALE and not self.is_reverted(path))
        ]

    def list_uncovered_directories(self) -> list[str]:
        """Return the directories for which no page cites the directory or one of its files."""
        covered = {get_directory(path) for paths in self.citations.values() for path in paths}
        return sorted(self.directories - covered)

    def format_citation(self, code_path: str) -> str:
        """Return the `sources` value with which a page cites the file or directory `code_path`."""
        return f"{self.subscription.id}/{code_path}"

    def list_missing_citations(self) -> list[str]:
        """Return the citation of each uncovered directory."""
        return [self.format_citation(directory) for directory in self.list_uncovered_directories()]


def load_all_coverage(vault: Vault) -> list[Coverage]:
    """Return the coverage of each watched directory."""
    subscriptions = registry.list_subscriptions(vault, registry.DIRECTORY_KIND)
    return [Coverage(vault, subscription) for subscription in subscriptions]


def renew_entries(coverages: list[Coverage], page_path: str) -> dict[str, str]:
    """Map each `code` entry of the page in `coverages` to its renewal, or to "".

    An entry is dropped if its file is gone, or if the next scan would add it again on a change.
    """
    renewals = {}
    for coverage in coverages:
        for citation in coverage.fingerprinted.get(page_path, ()):
            is_tracked = coverage.is_tracked_by_scan(page_path, citation)
            renewed = None if is_tracked else coverage.tree.renew_citation(citation)
            renewals[citation.format_entry()] = renewed.format_entry() if renewed else ""
    return renewals


def list_coverage_tasks(vault: Vault) -> list[CoverageTask]:
    """Return the stale pages and uncovered directories of all watched directories."""
    tasks = []
    for code in load_all_coverage(vault):
        root = code.subscription.location
        tasks += [CoverageTask(STALE, page_path, root) for page_path in code.list_stale_pages()]
        tasks += [
            CoverageTask(UNCOVERED, citation, root) for citation in code.list_missing_citations()
        ]
    return tasks

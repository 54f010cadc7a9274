"""Connections to the index. Every query sees the current state of the vault."""

__lazy_modules__ = ["awiki.core", "awiki.index"]

import os
import sqlite3

from awiki.core import files, process
from awiki.core.errors import AwikiError, BusyError
from awiki.index import scanner, static_model, tables, vectors
from awiki.vault.layout import Layout
from awiki.vault.scan_scope import get_active_scope

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from awiki.vault.vault import Vault

type _Query[T] = Callable[[sqlite3.Connection], T]

_BLOCKING_TIMEOUT_SECONDS = 120.0
_NONBLOCKING_TIMEOUT_SECONDS = 0.3
# marshal raises ValueError or EOFError for a corrupt value.
_CORRUPTION_ERRORS = (sqlite3.Error, ValueError, EOFError)
_UNWRITABLE_ERROR_NAMES = (
    "SQLITE_READONLY",
    "SQLITE_CANTOPEN",
    "SQLITE_FULL",
    "SQLITE_IOERR",
    "SQLITE_PERM",
)


def query_index[T](vault: Vault, query: _Query[T], *, blocking: bool = True) -> T:
    """Return the result of `query` on the up-to-date index of `vault`.

    `query` runs concurrently with the scan for changes, and again if a file had changed, so it
    must have no side effects. Keep it short, since it blocks other processes' updates. Unless
    `blocking`, a long update is delegated to a background process and BusyError is raised.
    """
    return _IndexDatabase(vault, blocking).run_query(query)


def write_cache(vault: Vault, update: _Query[object]) -> None:
    """Run `update` in a write transaction. Do nothing if the index is unwritable or locked."""
    index = _IndexDatabase(vault, blocking=True)
    try:
        with index.create_lock(), _SqlTransaction(index.open_connection(), "IMMEDIATE") as db:
            update(db)
    except OSError, sqlite3.Error:
        return


def clear_index(vault: Vault) -> None:
    """Truncate the index file, leaving none of its text on disk. The next query rebuilds it."""
    index = _IndexDatabase(vault, blocking=True)
    with index.create_lock():
        index.truncate_file()


class _SqlTransaction:
    """One SQLite transaction on `db`, which is closed on exit."""

    def __init__(self, db: sqlite3.Connection, mode: str = "DEFERRED") -> None:
        self._db = db
        self._mode = mode

    def __enter__(self) -> sqlite3.Connection:
        try:
            return self._db.execute(f"BEGIN {self._mode}").connection
        except sqlite3.Error:
            self._db.close()
            raise

    def __exit__(self, exception_type: object, *_: object) -> None:
        try:
            if not exception_type:
                self._db.commit()
        finally:
            self._db.close()


class _IndexDatabase:
    """The index file of one vault.

    A `stale_directories` parameter lists the directories that changed; None means unknown.
    """

    def __init__(self, vault: Vault, blocking: bool) -> None:
        self._vault = vault
        self._layout = Layout(vault)
        self._scan_scope = get_active_scope(vault)
        self._path = os.path.join(vault.cache_dir, "index.sqlite")
        self._is_blocking = blocking
        self._timeout = _BLOCKING_TIMEOUT_SECONDS if blocking else _NONBLOCKING_TIMEOUT_SECONDS

    def create_lock(self) -> files.FileLock:
        return files.FileLock(os.path.join(self._vault.cache_dir, "index.lock"), self._timeout)

    def open_connection(self, path: str = "") -> sqlite3.Connection:
        # The journal mode is not WAL, which cannot be read from a read-only directory.
        db = sqlite3.connect(path or self._path, timeout=self._timeout, isolation_level=None)
        db.execute("PRAGMA temp_store = MEMORY")
        # Deleted rows are overwritten, because the note may have become private.
        db.execute("PRAGMA secure_delete = ON")
        return db

    def truncate_file(self) -> None:
        # The inode is kept, so SQLite's locks still serialize the processes that have it open.
        os.close(
            os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, files.PRIVATE_FILE_MODE)
        )

    def run_query[T](self, query: _Query[T]) -> T:
        stale_directories = None
        try:
            if os.path.exists(self._path):
                with _SqlTransaction(self.open_connection()) as db:
                    must_vacuum = self._is_blocking and tables.is_vacuum_pending(db)
                    if tables.has_current_version(db, self._layout.fingerprint) and not must_vacuum:
                        if self._scan_scope and self._scan_scope.is_scanned:
                            return query(db)
                        get_result, stale_directories = self._query_during_scan(db, query)
                        if not stale_directories:
                            self._mark_scanned()
                            return get_result()
        except _CORRUPTION_ERRORS as error:
            _raise_if_busy(error)
            stale_directories = None
        try:
            return self._query_after_update(query, stale_directories)
        except (OSError, *_CORRUPTION_ERRORS) as error:
            _raise_if_busy(error)
            if isinstance(error, TimeoutError):
                raise
            return self._query_memory_copy(query, stale_directories)

    def _mark_scanned(self) -> None:
        if self._scan_scope:
            self._scan_scope.is_scanned = True

    def _query_during_scan[T](
        self, db: sqlite3.Connection, query: _Query[T]
    ) -> tuple[Callable[[], T], list[bytes]]:
        """Return a function that returns or raises what `query` did, and the stale directories.

        The outcome of `query` is valid only if no directory is stale.
        """
        with scanner.start_scan(db, self._vault.root) as scan:
            if not scan.is_forked:
                # Nothing would overlap, so the query is not run on an index that is outdated.
                return lambda: query(db), [directory for batch in scan for directory in batch]
            try:
                result, query_error = query(db), None
            except AwikiError as error:
                query_error = error

            def get_result() -> T:
                if query_error:
                    raise query_error
                return result

            return get_result, [directory for batch in scan for directory in batch]

    def _query_after_update[T](self, query: _Query[T], stale_directories: list[bytes] | None) -> T:
        """Update the index file, or rebuild it if it is corrupt, and run `query` on it."""
        try:
            with self.create_lock():
                self._update_file(stale_directories)
                self._vacuum_if_pending()
            # The lock is released first, so that the queries of several processes overlap.
            with _SqlTransaction(self.open_connection()) as db:
                if tables.has_current_version(db, self._layout.fingerprint):
                    self._mark_scanned()
                    return query(db)
        except _CORRUPTION_ERRORS as error:
            _raise_if_busy(error)
            if getattr(error, "sqlite_errorname", "").startswith(_UNWRITABLE_ERROR_NAMES):
                raise
        with self.create_lock():
            self._rebuild_file()
            return self._query_file(query)

    def _query_file[T](self, query: _Query[T]) -> T:
        self._mark_scanned()
        with _SqlTransaction(self.open_connection()) as db:
            return query(db)

    def _update_file(self, stale_directories: list[bytes] | None) -> None:
        if os.path.exists(self._path):
            with _SqlTransaction(self.open_connection(), "IMMEDIATE") as db:
                if tables.has_current_version(db, self._layout.fingerprint):
                    self._update_tables(db, stale_directories)
                    return
        self._rebuild_file()

    def _vacuum_if_pending(self) -> None:
        """Rewrite the file if a note became private. A hook leaves that to a detached process."""
        db = self.open_connection()
        try:
            if not tables.is_vacuum_pending(db):
                return
            if self._is_blocking:
                db.execute("VACUUM")
                tables.set_vacuum_pending(db, is_pending=False)
            else:
                self._start_background_update()
        finally:
            db.close()

    def _start_background_update(self) -> None:
        """Start `awiki status` detached: its blocking query does the work that a hook deferred."""
        process.start_detached(["status", "--vault", self._vault.root])

    def _rebuild_file(self) -> None:
        self.truncate_file()
        with _SqlTransaction(self.open_connection(), "IMMEDIATE") as db:
            self._build_tables(db)

    def _query_memory_copy[T](self, query: _Query[T], stale_directories: list[bytes] | None) -> T:
        """Run `query` on an updated in-memory copy, for an unwritable cache as in a sandbox."""
        db = self.open_connection(":memory:")
        if stale_directories:
            with _SqlTransaction(self.open_connection()) as file_db:
                file_db.backup(db)
        with _SqlTransaction(db):
            if stale_directories:
                self._update_tables(db, stale_directories)
            else:
                self._build_tables(db)
            return query(db)

    def _build_tables(self, db: sqlite3.Connection) -> None:
        tables.create_tables(db, self._layout.fingerprint)
        self._update_tables(db, [b""])

    def _update_tables(self, db: sqlite3.Connection, stale_directories: list[bytes] | None) -> None:
        from awiki.index import indexer

        root = self._vault.root
        if stale_directories is None:
            with scanner.start_scan(db, root) as scan:
                stale_directories = [directory for batch in scan for directory in batch]
        db.execute("DELETE FROM note_cache WHERE page = ?", (tables.WHOLE_VAULT_ID,))
        last_page_id = db.execute("SELECT max(id) FROM pages").fetchone()[0] or 0
        try:
            indexer.update_index(
                db, root, self._layout, stale_directories, blocking=self._is_blocking
            )
        except indexer.IndexUpdateDeferredError:
            self._start_background_update()
            raise
        if model := static_model.open_model(self._vault):
            with model:
                vectors.embed_new_pages(db, model, last_page_id)


def _raise_if_busy(error: Exception) -> None:
    if getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
        raise BusyError("another awiki process is updating the index; try again") from None

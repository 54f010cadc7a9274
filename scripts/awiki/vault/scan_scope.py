"""Limiting a sequence of index queries to one scan of the file system."""

from contextvars import ContextVar

TYPE_CHECKING = False
if TYPE_CHECKING:
    from awiki.vault.vault import Vault

_innermost_scope: ContextVar[ScanScope | None] = ContextVar("scan_scope", default=None)


class ScanScope:
    """A context in which only the first index query on `vault` scans the files for changes.

    The index sets `is_scanned`. The code inside the scope must not write to the vault, since
    later queries would miss the write. A `Transaction` holds a scope until it is applied.
    """

    def __init__(self, vault: Vault) -> None:
        self.vault = vault
        self.is_scanned = False
        self._is_open = False
        self._outer_scope: ScanScope | None = None

    def __enter__(self) -> ScanScope:
        self._outer_scope = _innermost_scope.get()
        self._is_open = True
        _innermost_scope.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        self.close_scope()

    def close_scope(self) -> None:
        """End the scope, so that the next query scans again. Idempotent."""
        self._is_open = False
        if _innermost_scope.get() is self:
            _innermost_scope.set(self._outer_scope)
        if self._outer_scope:
            # A transaction writes its files right after closing its scope.
            self._outer_scope.is_scanned = False


def get_active_scope(vault: Vault) -> ScanScope | None:
    """Return the innermost open scope if it belongs to `vault`, else None."""
    scope = _innermost_scope.get()
    return scope if scope and scope._is_open and scope.vault is vault else None

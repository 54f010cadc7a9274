"""The memory that coding agents keep between conversations, in an Obsidian vault."""

import sys

# Every entry point imports this module first, so it must parse on old versions of Python.
if sys.version_info < (3, 14):  # noqa: UP036
    sys.exit(f"awiki needs Python 3.14 or later; {sys.executable} is {sys.version.split()[0]}")

from awiki.core.errors import AwikiError
from awiki.core.version import __version__

TYPE_CHECKING = False
if TYPE_CHECKING:
    from awiki.api.wiki import Wiki
else:

    def __getattr__(name):
        """Import `Wiki` on first use. A tool hook imports this package, but needs no `Wiki`."""
        if name != "Wiki":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from awiki.api.wiki import Wiki

        return Wiki


__all__ = ["AwikiError", "Wiki", "__version__"]

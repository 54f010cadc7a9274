"""Read-only access to the files of a directory or of a ZIP or tar archive. Nothing is extracted."""

import gzip
import os
import posixpath
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, cast

from awiki.core import files
from awiki.core.errors import AwikiError, FormatError

# RuntimeError is zipfile's error for an encrypted file or an unknown version, and UnicodeError that
# for a damaged file name.
_ARCHIVE_ERRORS = (
    *(EOFError, RuntimeError, UnicodeError, gzip.BadGzipFile),
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error),
)
READ_ERRORS = (AwikiError, OSError, *_ARCHIVE_ERRORS)
_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_IGNORED_DIRECTORIES = ("node_modules", "__MACOSX")


@dataclass
class TreeFile:
    """A file whose `path` is absolute. For a member of an archive, it continues the archive's."""

    path: str
    modified_time: float
    open_stream: Callable[[], IO[bytes]]

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    def read_prefix(self, size_bytes: int) -> bytes:
        with self.open_stream() as stream:
            return stream.read(size_bytes)

    def read_bytes(self) -> bytes:
        """Return the content. Raises FormatError if it exceeds `MAX_FILE_BYTES`."""
        if len(data := self.read_prefix(files.MAX_FILE_BYTES + 1)) > files.MAX_FILE_BYTES:
            raise FormatError(f"the file is over the size limit of {files.MAX_FILE_BYTES >> 20} MB")
        return data


def stat_file(path: str) -> TreeFile:
    return TreeFile(path, os.path.getmtime(path), lambda: Path(path).open("rb"))


def _is_ignored(name: str) -> bool:
    return name.startswith(".") or name in _IGNORED_DIRECTORIES


def walk_directory(
    root: str, max_depth: int = 64, *, with_symlinks: bool = False
) -> Iterator[TreeFile]:
    """Yield the files at most `max_depth` directories below `root`, except dot files."""
    for directory, subdirectories, names in os.walk(root):
        is_deepest = directory.count(os.sep) - root.count(os.sep) >= max_depth
        subdirectories[:] = sorted(n for n in subdirectories if not (is_deepest or _is_ignored(n)))
        for name in sorted(names):
            path = os.path.join(directory, name)
            is_file = os.path.isfile(path) and (with_symlinks or not os.path.islink(path))
            if is_file and not _is_ignored(name):
                yield stat_file(path)


def list_archive(path: str, resources: ExitStack) -> list[TreeFile]:
    """Return the files of the archive at `path`, which `resources` closes; [] for another file."""
    members: dict[str, Callable[[], IO[bytes]]] = {}
    try:
        if stat_file(path).read_prefix(2) == b"PK":
            archive = resources.enter_context(zipfile.ZipFile(path))
            # `zipfile` does not bound the output of the other methods.
            if any(info.compress_type not in _ZIP_METHODS for info in archive.infolist()):
                raise FormatError(
                    f"{path} uses a compression method other than Deflate",
                    hint="unpack it, and import the directory",
                )
            members = {n: partial(archive.open, n) for n in archive.namelist() if n[-1:] != "/"}
        elif tarfile.is_tarfile(path):
            tar = resources.enter_context(tarfile.open(path))  # noqa: SIM115
            open_member = cast("Callable[[tarfile.TarInfo], IO[bytes]]", tar.extractfile)
            members = {info.name: partial(open_member, info) for info in tar if info.isfile()}
    except _ARCHIVE_ERRORS as error:
        raise FormatError(f"{path} is a damaged or incomplete archive: {error}") from None
    modified_time = os.path.getmtime(path)
    return [
        TreeFile(f"{path}/{member_path}", modified_time, open_stream)
        for name, open_stream in members.items()
        if not any(map(_is_ignored, (member_path := posixpath.normpath(name)).split("/")))
    ]

"""Resolving source arguments to files and URLs, and reading their bytes."""

__lazy_modules__ = ["glob", "urllib.parse"]

import glob
import os
import posixpath
from urllib.parse import unquote, urlsplit

from awiki.core import app_directories, files
from awiki.core.errors import AwikiError, NotFoundError
from awiki.core.record import Record
from awiki.markdown import logseq
from awiki.sources import formats, origins

DEFAULT_TIMEOUT_SECONDS = 60
_EXCLUDED_DIRECTORIES = ("node_modules", "__pycache__")


class Upload(Record):
    """A source whose bytes the caller supplies, so that no file is opened and no URL is fetched.

    `origin` identifies the source across ingests; if it is empty, the title or the content does.
    The extension of `name` determines the format, and `called` is the name shown in results. For a
    download, `url` is the final URL after redirects. `images` maps the embed targets of a Markdown
    file to their bytes.
    """

    data: bytes
    name: str = ""
    origin: str = ""
    called: str = ""
    url: str = ""
    media_type: str = ""
    charset: str = ""
    images: dict[str, bytes] | None = None


class SourceLocation(Record):
    """`source` is a URL or a file path. A file may embed images from under `image_root`."""

    source: str
    image_root: str = ""


class FetchedSource(Record):
    """`fetcher` is "local", "http" or "upload". Relative links are resolved against `address`."""

    origin: str
    fetcher: str
    name: str
    data: bytes
    address: str = ""
    image_root: str = ""
    media_type: str = ""
    charset: str = ""
    images: dict[str, bytes] | None = None


def expand_source(source: str, vault_root: str) -> tuple[list[SourceLocation], list[str]]:
    """Expand `source`, a URL, file, directory or glob, to its locations and its skipped files.

    The directory `vault_root` is not traversed.
    """
    if origins.is_url(source):
        return [SourceLocation(source)], []
    path = os.path.expanduser(source)
    if os.path.isdir(path):
        matches, image_root = [path], path
    elif os.path.lexists(path) or not set("*?[") & set(path):
        return [SourceLocation(source)], []
    else:
        matches, image_root = sorted(glob.glob(path, recursive=True)), ""
    locations, skipped = [], []
    for file in dict.fromkeys(file for match in matches for file in _list_files(match, vault_root)):
        has_content = os.path.isfile(file) and not os.path.islink(file) and os.path.getsize(file)
        if os.path.isdir(file) or (has_content and formats.is_supported(file)):
            locations.append(SourceLocation(file, image_root))
        else:
            skipped.append(file)
    if not locations:
        raise NotFoundError("the directory or glob contains no file of a supported type")
    return locations, skipped


def _list_files(path: str, vault_root: str) -> list[str]:
    """Return the files under `path` recursively, or `[path]` if it is not a directory.

    Unreadable directories are included, so that each is reported as a failed source.
    """
    if not os.path.isdir(path):
        return [path]
    paths: list[str] = []
    tree = os.walk(path, onerror=lambda error: paths.append(error.filename))
    for directory, subdirectories, names in tree:
        subdirectories[:] = sorted(
            name
            for name in subdirectories
            if name[0] != "."
            and name not in _EXCLUDED_DIRECTORIES
            and f"{os.path.basename(directory)}/{name}" not in logseq.BACKUP_DIRECTORIES
            and os.path.realpath(os.path.join(directory, name)) != vault_root
        )
        paths += [os.path.join(directory, name) for name in sorted(names) if name[0] != "."]
    return paths


def fetch_source(source: SourceLocation | Upload, timeout: float) -> FetchedSource:
    """Return the bytes and metadata of `source`. `timeout` limits a download, in seconds."""
    if isinstance(source, Upload):
        return _convert_upload(source)
    if origins.is_url(source.source):
        return _fetch_url(origins.normalize_url(source.source), timeout)
    requested_path = app_directories.expand_path(source.source)
    path = os.path.realpath(requested_path)
    data = files.read_bytes(path)
    if data is None:
        raise NotFoundError("no such file; check the path")
    image_root = os.path.realpath(source.image_root or os.path.dirname(path))
    return FetchedSource(path, "local", os.path.basename(requested_path), data, path, image_root)


def _convert_upload(upload: Upload) -> FetchedSource:
    if len(upload.data) > files.MAX_FILE_BYTES:
        raise AwikiError(
            f"the upload is {len(upload.data)} bytes, "
            f"over the size limit of {files.MAX_FILE_BYTES >> 20} MB; split it"
        )
    return FetchedSource(
        origin=upload.origin,
        fetcher="http" if upload.url else "upload",
        name=posixpath.basename(upload.name),
        data=upload.data,
        address=upload.url or (upload.origin if origins.is_http_url(upload.origin) else "file:///"),
        media_type=upload.media_type,
        charset=upload.charset,
        images=upload.images,
    )


def _fetch_url(url: str, timeout: float) -> FetchedSource:
    # Deferred, because the HTTP client is slow to import and local files do not need it.
    from awiki.sources import downloads

    response = downloads.download_url(url, timeout)
    parts = urlsplit(response.url)
    name = posixpath.basename(unquote(parts.path).rstrip("/")) or parts.netloc
    return FetchedSource(
        url, "http", name, response.data, response.url, "", response.media_type, response.charset
    )

"""The paths of a source's files under `raw/`, and its sidecar. Paths are vault-relative."""

import os
import posixpath
import unicodedata

from awiki.core import files
from awiki.core.errors import FormatError
from awiki.core.record import Record
from awiki.markdown import frontmatter, yaml_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Protocol

    from awiki.vault.vault import Vault

    class _HasSources(Protocol):
        """A parsed note or an indexed page."""

        @property
        def sources(self) -> Sequence[str]: ...


SIDECAR_SUFFIX = ".meta.yaml"
_RAW_DIRECTORIES = ("raw", "raw/sessions")


class Sidecar(Record):
    """The metadata of a raw file. Every field is a string, and "" if it does not apply.

    `sha256` is the digest of the raw file at its last rendering, and `source_sha256` is the digest
    of the source's content at its last fetch. `edited` is the time at which a manual edit of the
    raw file was rendered. `redacted` lists the kinds of secret that were removed, and `withheld`
    the files that were not archived because they contain a secret.
    """

    source: str = ""
    fetcher: str = ""
    ingested: str = ""
    sha256: str = ""
    source_sha256: str = ""
    asset: str = ""
    asset_sha256: str = ""
    encoding: str = ""
    edited: str = ""
    redacted: str = ""
    withheld: str = ""

    def matches_content(self, data: bytes) -> bool:
        """Return whether `data` matches `sha256`, ignoring line endings, which git may convert."""
        if files.compute_sha256(data) == self.sha256:
            return True
        lf_data = data.replace(b"\r\n", b"\n")
        return self.sha256 in map(files.compute_sha256, (lf_data, lf_data.replace(b"\n", b"\r\n")))


def find_raw_path(vault: Vault, page: _HasSources) -> str:
    """Return the first path in `page.sources` that is in `raw/` or `raw/sessions/`, or "".

    The file may not exist. A page that only cites another page's source also has a raw path; the
    page that was rendered from the file is the one with a `render_hash` property.
    """
    for source in page.sources:
        directory, _, name = source.rpartition("/")
        if "://" in source or name[:1] in ("", "."):
            continue
        # Obsidian rewrites a link to a bare name or a relative path, and drops `.md`.
        raw_directory = next((d for d in _RAW_DIRECTORIES if f"/{directory}".endswith(f"/{d}")), "")
        if directory and not raw_directory:
            continue
        path = vault.get_managed_path(f"{raw_directory or 'raw'}/{name}")
        if existing := _find_existing_path(vault, path) or _find_existing_path(vault, f"{path}.md"):
            return existing
        if raw_directory:
            return path if "." in name else f"{path}.md"
    return ""


def _find_existing_path(vault: Vault, path: str) -> str:
    """Return `path` in the Unicode normal form that exists on disk, or "".

    Files copied from macOS may have decomposed (NFD) names.
    """
    forms = (path, unicodedata.normalize("NFC", path), unicodedata.normalize("NFD", path))
    if not vault.policy.is_in_scope(path):
        return ""
    return next((f for f in dict.fromkeys(forms) if os.path.isfile(f"{vault.root}/{f}")), "")


def list_raw_file_names(vault: Vault) -> list[str]:
    """Return the names of the entries of `raw/` that exist for the caller."""
    directory = vault.get_managed_path("raw")
    absolute_path = vault.resolve_path(directory)
    file_names = os.listdir(absolute_path) if os.path.isdir(absolute_path) else []
    return [name for name in file_names if vault.policy.is_in_scope(f"{directory}/{name}")]


def get_stem(raw_path: str) -> str:
    return posixpath.splitext(posixpath.basename(raw_path))[0]


def get_sidecar_path(raw_path: str) -> str:
    return posixpath.splitext(raw_path)[0] + SIDECAR_SUFFIX


def get_rendered_base_path(raw_path: str) -> str:
    """Return the path of the page's merge base: a copy of the raw file as last rendered."""
    directory, name = posixpath.split(raw_path)
    return f"{directory}/.merge/rendered/{name}"


def get_fetched_base_path(raw_path: str) -> str:
    """Return the path of a manually edited raw file's merge base: a copy of it as fetched."""
    directory, name = posixpath.split(raw_path)
    return f"{directory}/.merge/fetched/{name}"


def get_images_directory(raw_path: str) -> str:
    return f"{posixpath.dirname(raw_path)}/assets/{get_stem(raw_path)}"


def read_sidecar(vault: Vault, raw_path: str) -> Sidecar | None:
    """Return the sidecar of `raw_path`, or None if it is missing, empty or invalid YAML."""
    if not vault.policy.is_in_scope(raw_path):
        return None
    try:
        text = files.read_text(vault.resolve_path(get_sidecar_path(raw_path)))
        document = yaml_text.load_mapping(text) if text else {}
    except FormatError:
        return None
    if not document:
        return None
    source = document.get("source")
    fields = {name: frontmatter.coerce_text(document.get(name)) for name in Sidecar._fields}
    return Sidecar(**{**fields, "source": source if isinstance(source, str) else ""})


def is_raw_unmodified(vault: Vault, raw_path: str) -> bool | None:
    """Return whether `raw_path` is unchanged since its last rendering.

    Returns None if no sidecar records a digest to compare with.
    """
    metadata = read_sidecar(vault, raw_path)
    if not (metadata and metadata.sha256):
        return None
    data = files.read_bytes(vault.resolve_path(raw_path))
    return data is not None and metadata.matches_content(data)


def find_original_path(vault: Vault, page: _HasSources, metadata: Sidecar | None) -> str:
    """Return the path of the original document of `page` in `raw/assets/`, or "".

    A `metadata.asset` outside that directory is ignored, because the sidecar is untrusted input.
    """
    for path in (metadata.asset if metadata else "", *page.sources):
        directory, _, name = path.rpartition("/")
        if directory == vault.get_managed_path("raw/assets") and name[:1] not in ("", "."):
            return _find_existing_path(vault, path) or path
    return ""


def list_source_files(vault: Vault, page: _HasSources) -> list[str]:
    """Return the raw file, sidecar, merge bases, original and images of `page` that exist."""
    raw_path = find_raw_path(vault, page)
    if not raw_path:
        return []
    paths = [
        raw_path,
        get_sidecar_path(raw_path),
        get_rendered_base_path(raw_path),
        get_fetched_base_path(raw_path),
    ]
    paths.append(find_original_path(vault, page, read_sidecar(vault, raw_path)))
    directory = get_images_directory(raw_path)
    if os.path.isdir(vault.resolve_path(directory)):
        paths += [
            f"{directory}/{name}" for name in sorted(os.listdir(vault.resolve_path(directory)))
        ]
    return [
        p
        for p in paths
        if p and vault.get_relative_path(p) == p and os.path.isfile(vault.resolve_path(p))
    ]

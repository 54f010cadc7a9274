"""Reading and writing raw files, merge bases and sidecars within a transaction."""

__lazy_modules__ = ["awiki.markdown"]

from collections.abc import Mapping

from awiki.core import dates, files
from awiki.core.errors import AwikiError
from awiki.markdown import frontmatter, yaml_edit, yaml_text
from awiki.markdown.note import Note
from awiki.sources import decoding, renderer
from awiki.vault import archive
from awiki.vault.transaction import Transaction


def read_archived_text(transaction: Transaction, path: str) -> str | None:
    """Return the raw file or merge base at `path` as normalized text, or None if it is missing.

    The encoding is detected, because an editor may have changed it.
    """
    data = transaction.read_bytes(path)
    return None if data is None else decoding.normalize_text(decoding.decode_text(data)[0])


def format_sidecar(transaction: Transaction, raw_path: str, metadata: archive.Sidecar) -> str:
    """Return the sidecar text of `raw_path` for `metadata`, preserving unknown lines."""
    previous = archive.read_sidecar(transaction.vault, raw_path)
    if previous is None:
        return yaml_text.dump_mapping(
            {key: value for key, value in metadata.as_dict().items() if value}
        )
    text = transaction.read_text(archive.get_sidecar_path(raw_path))
    for key, value in metadata.as_dict().items():
        if value != getattr(previous, key):
            text = yaml_edit.set_value(text, [key], value or None)
    return text


def write_files(transaction: Transaction, contents: Mapping[str, str | bytes | None]) -> None:
    """Write all of `contents`, keyed by path, or nothing if any file fails validation.

    None deletes the file. The caller must have redacted the contents.
    """
    encoded = {p: c.encode() if isinstance(c, str) else c for p, c in contents.items()}
    for path, data in encoded.items():
        # Raises for an invalid or unreadable path before anything is written.
        transaction.read_bytes(path)
        if data and len(data) > files.MAX_FILE_BYTES:
            raise AwikiError(
                f"{path} would be {len(data)} bytes, "
                f"over the limit of {files.MAX_FILE_BYTES >> 20} MB; split the source"
            )
    for path, data in encoded.items():
        if data is None:
            transaction.delete_file(path)
        else:
            transaction.write_file(path, data)


def make_timestamp() -> str:
    """Return the current local time in the format of the sidecar's time fields."""
    return dates.format_local(dates.ISO_SECONDS)


def read_fetched_text(transaction: Transaction, raw_path: str, page: Note | None) -> str | None:
    """Return the text of `raw_path` before any manual edit, or None if it cannot be recovered."""
    if (
        text := read_archived_text(transaction, archive.get_fetched_base_path(raw_path))
    ) is not None:
        return text
    metadata = archive.read_sidecar(transaction.vault, raw_path) or archive.Sidecar()
    if metadata.edited or (
        not metadata.sha256 and page and page.get_property_text(renderer.EDITED_PROPERTY)
    ):
        return None
    recorded_hash = page.get_property_text("render_hash") if page else ""
    for path in (archive.get_rendered_base_path(raw_path), raw_path):
        if (text := read_archived_text(transaction, path)) is None:
            continue
        if metadata.matches_content(transaction.read_bytes(path) or b"") or (
            not metadata.sha256
            and recorded_hash in ("", renderer.render_source(raw_path, text).render_hash)
        ):
            return text
    # agent-wiki-kb stores no merge base, but its page bodies are verbatim copies of the raw files.
    body = page.body.removeprefix("\n") if page else ""
    return body if metadata.matches_content(body.encode()) else None


def set_edited_flag(page_text: str, *, is_edited: bool) -> str:
    """Return `page_text` with the `source_edited` property set if `is_edited`, else removed."""
    if is_edited == bool(Note("", page_text).get_property_text(renderer.EDITED_PROPERTY)):
        return page_text
    return frontmatter.update_properties(page_text, {renderer.EDITED_PROPERTY: is_edited or None})


def build_raw_edit_files(
    transaction: Transaction, raw_path: str, page: Note, text: str, data: bytes, new_page_text: str
) -> dict[str, str]:
    """Return the page, merge bases and sidecar, keyed by path, that record an edit of `raw_path`.

    `data` is the raw file's new content, and `text` is its decoded and redacted form, from which
    `new_page_text` was rendered. `page` is the page before the edit.
    """
    fetched_text = read_fetched_text(transaction, raw_path, page)
    contents = {
        page.path: set_edited_flag(new_page_text, is_edited=fetched_text != text),
        archive.get_rendered_base_path(raw_path): text,
    }
    if fetched_text is not None and fetched_text != text:
        contents[archive.get_fetched_base_path(raw_path)] = fetched_text
    metadata = archive.read_sidecar(transaction.vault, raw_path)
    if metadata and not metadata.matches_content(data):
        metadata = metadata.copy_with(sha256=files.compute_sha256(data), edited=make_timestamp())
        contents[archive.get_sidecar_path(raw_path)] = format_sidecar(
            transaction, raw_path, metadata
        )
    return contents

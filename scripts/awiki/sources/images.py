"""Collecting the local images that a Markdown source embeds, to archive them with it."""

__lazy_modules__ = ["awiki.markdown"]

import os
import posixpath

from awiki.core import files
from awiki.core.errors import FormatError
from awiki.markdown import links, names
from awiki.markdown.note import Note
from awiki.sources import formats

_IMAGE_EXTENSIONS = ("avif", "bmp", "gif", "jpeg", "jpg", "png", "svg", "webp")
# The directories, relative to the note, in which Obsidian users keep images embedded by name only.
_ATTACHMENT_DIRECTORIES = ("", "attachments", "assets", "images")
_MAX_TOTAL_BYTES = 4 * files.MAX_FILE_BYTES


def read_embedded_images(
    text: str, source_path: str, image_root: str
) -> tuple[dict[str, bytes], list[str]]:
    """Return the bytes of the images embedded in `text` by link target, and warnings.

    Targets are relative to `source_path`. No file outside `image_root` is read.
    """
    data_by_target: dict[str, bytes] = {}
    warnings = []
    style_by_target = {link.target: link.style for link in _find_image_embeds(text)}
    for target, style in style_by_target.items():
        candidates = (
            os.path.realpath(os.path.join(os.path.dirname(source_path), directory, target))
            for directory in (_ATTACHMENT_DIRECTORIES if style == "wiki" else ("",))
        )
        path = next(filter(os.path.isfile, candidates), "")
        try:
            is_under_root = path.startswith(os.path.join(image_root, ""))
            data = files.read_bytes(path) if is_under_root and _is_image(path) else None
        except OSError, FormatError:
            data = None
        if data is None or sum(map(len, data_by_target.values())) + len(data) > _MAX_TOTAL_BYTES:
            warnings.append(_format_skip_warning(target))
        else:
            data_by_target[target] = data
    return data_by_target, warnings


def select_uploaded_images(
    text: str, uploaded: dict[str, bytes]
) -> tuple[dict[str, bytes], list[str]]:
    """Return the `uploaded` images that `text` embeds, and a warning for each missing one."""
    targets = dict.fromkeys(link.target for link in _find_image_embeds(text))
    selected = {target: uploaded[target] for target in targets if target in uploaded}
    return selected, [_format_skip_warning(target) for target in targets if target not in selected]


def _format_skip_warning(target: str) -> str:
    return f"skipped the image {target}: missing, too large or outside the source's directory"


def relocate_images(
    text: str, data_by_target: dict[str, bytes], directory: str
) -> tuple[str, dict[str, bytes]]:
    """Return `text` with its embeds pointing into the vault `directory`, and the files by path.

    Each file name ends in a content digest, so that existing links cannot resolve to it and a
    changed image overwrites nothing.
    """
    if not data_by_target:
        return text, {}
    paths = {}
    for target, data in data_by_target.items():
        stem, extension = posixpath.splitext(posixpath.basename(target))
        name = f"{names.make_slug(stem)}-{files.compute_sha256(data)[:8]}{extension.lower()}"
        paths[target] = f"{directory}/{name}"
    segments: list[str] = []
    offset = 0
    for link in _find_image_embeds(text):
        if link.target in paths and link.start + link.target_start >= offset:
            new_target = links.encode_target(paths[link.target], link.style)
            segments += (text[offset : link.start + link.target_start], new_target)
            offset = link.start + link.target_end
    data_by_path = {paths[target]: data for target, data in data_by_target.items()}
    return "".join(segments) + text[offset:], data_by_path


def _find_image_embeds(text: str) -> list[links.Link]:
    return [
        link
        for link in Note("", text).links
        if link.is_embed and link.location == "body" and _is_image(link.target)
    ]


def _is_image(name: str) -> bool:
    return formats.get_extension(name) in _IMAGE_EXTENSIONS

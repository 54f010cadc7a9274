"""Serving a file of the vault, in a form in which the browser cannot run it."""

import posixpath
from http import HTTPStatus
from urllib.parse import quote

from awiki.markdown import names
from awiki.server.viewer import urls
from awiki.server.viewer.context import ViewContext, ViewResponse

PDF = "application/pdf"
# The media that Obsidian embeds. Any other file is a download, whatever its name or content.
_MEDIA_TYPES = {
    **{name: f"image/{name}" for name in ("avif", "bmp", "gif", "jpeg", "png", "webp")},
    **{name: f"audio/{name}" for name in ("flac", "ogg", "wav")},
    **{name: f"video/{name}" for name in ("mp4", "webm")},
    "jpg": "image/jpeg",
    "svg": "image/svg+xml",
    "m4a": "audio/mp4",
    "mp3": "audio/mpeg",
    "mov": "video/quicktime",
    "ogv": "video/ogg",
    "pdf": PDF,
}
# An SVG that is opened in its own tab runs no script and loads nothing.
_SANDBOX_POLICY = (
    "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; media-src 'self'"
)


def get_media_type(path: str) -> str:
    """Return the type of the image, audio, video or PDF file at `path`, or ""."""
    return _MEDIA_TYPES.get(posixpath.splitext(path)[1][1:].lower(), "")


def serve_file(context: ViewContext, name: str) -> ViewResponse:
    """Return the readable attachment `name`. A note redirects to its page.

    So does a canvas with a private span, which its page omits.
    """
    path = context.find_file(name)
    canvas = context.load_note(path) if names.is_canvas(path) else None
    if names.is_note(path) or (canvas and canvas.text != canvas.stored_text):
        return ViewResponse(HTTPStatus.SEE_OTHER.value, "", {"Location": urls.build_page_url(path)})
    media_type = get_media_type(path)
    file_name = quote(posixpath.basename(path), errors="replace")
    headers = {
        "Content-Type": media_type or "application/octet-stream",
        "Content-Disposition": (
            f"{'inline' if media_type else 'attachment'}; filename*=UTF-8''{file_name}"
        ),
    }
    # Browsers do not start their PDF viewer in a sandbox.
    if media_type != PDF:
        headers["Content-Security-Policy"] = _SANDBOX_POLICY
    return ViewResponse(HTTPStatus.OK.value, "", headers, context.vault.resolve_path(path))

"""The supported source formats, and format detection."""

import posixpath
import re

from awiki.core.errors import FormatError

MARKDOWN, TEXT, CODE, HTML, PDF = "markdown", "text", "code", "html", "pdf"
RST, WEBVTT, NOTEBOOK, EMAIL = "rst", "vtt", "ipynb", "eml"
DOCX, PPTX, XLSX, EPUB = "docx", "pptx", "xlsx", "epub"
# These are converted to Markdown. Each constant is also the extension of the archived original.
CONVERTED_TEXT_KINDS = (HTML, RST, WEBVTT)
BINARY_KINDS = (PDF, NOTEBOOK, EMAIL, DOCX, PPTX, XLSX, EPUB)
CONVERTED_KINDS = (*CONVERTED_TEXT_KINDS, *BINARY_KINDS)

_DOCUMENT_EXTENSIONS = {
    MARKDOWN: "md markdown mdown mkd mdx",
    TEXT: "txt text",
    HTML: "html htm xhtml",
    RST: "rst rest",
    **{kind: kind for kind in (WEBVTT, *BINARY_KINDS)},
}
# Maps a code block language to the extensions, or full names, of its files. `rst` and `vtt` apply
# only to the raw files that version 0.1.0 archived unconverted.
_LANGUAGE_EXTENSIONS = {
    "bash": "sh bash zsh",
    "c": "c h",
    "clojure": "clj cljs",
    "cpp": "cc cpp cxx hh hpp",
    "csharp": "cs",
    "diff": "diff patch",
    "docker": "dockerfile",
    "elixir": "ex exs",
    "erlang": "erl",
    "haskell": "hs",
    "hcl": "tf hcl",
    "ini": "ini cfg conf properties",
    "javascript": "js mjs cjs jsx",
    "json": "json jsonl",
    "julia": "jl",
    "kotlin": "kt kts",
    "latex": "tex bib",
    "makefile": "makefile mk",
    "ocaml": "ml",
    "perl": "pl pm",
    "powershell": "ps1",
    "protobuf": "proto",
    "python": "py pyi",
    "ruby": "rb",
    "rust": "rs",
    "text": "log csv tsv srt vtt",
    "typescript": "ts tsx",
    "yaml": "yaml yml",
}
# Languages whose name is also their file extension.
_EXTENSION_NAMED_LANGUAGES = (
    "adoc bat cmake css dart fish go gradle graphql groovy java lisp lua nix org php r rst scala "
    "scss sql svelte swift toml vim vue xml zig"
)
_LANGUAGE_BY_EXTENSION = {
    **{extension: extension for extension in _EXTENSION_NAMED_LANGUAGES.split()},
    **{
        extension: name
        for name, extensions in _LANGUAGE_EXTENSIONS.items()
        for extension in extensions.split()
    },
}
_KIND_BY_EXTENSION = {
    **dict.fromkeys(_LANGUAGE_BY_EXTENSION, CODE),
    **{
        extension: kind
        for kind, extensions in _DOCUMENT_EXTENSIONS.items()
        for extension in extensions.split()
    },
    "readme": TEXT,
}
_OFFICE_MEDIA_TYPE = "application/vnd.openxmlformats-officedocument"
_KIND_BY_MEDIA_TYPE = {
    "text/html": HTML,
    "application/xhtml+xml": HTML,
    "text/markdown": MARKDOWN,
    "text/x-rst": RST,
    "text/prs.fallenstein.rst": RST,
    "text/vtt": WEBVTT,
    "application/x-ipynb+json": NOTEBOOK,
    "message/rfc822": EMAIL,
    "application/epub+zip": EPUB,
    f"{_OFFICE_MEDIA_TYPE}.wordprocessingml.document": DOCX,
    f"{_OFFICE_MEDIA_TYPE}.presentationml.presentation": PPTX,
    f"{_OFFICE_MEDIA_TYPE}.spreadsheetml.sheet": XLSX,
}
_EXTENSION_BY_MEDIA_TYPE = {"application/json": "json", "application/xml": "xml", "text/csv": "csv"}
_HTML_START_PATTERN = rb"(?i)(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html[\s>])"


def get_extension(name: str) -> str:
    """Return the lowercase extension of `name` without the dot, or its base name if it has none."""
    return posixpath.basename(name).rpartition(".")[2].lower()


def get_language(name: str) -> str:
    """Return the code block language for the file `name`, or "" if it is not rendered as code."""
    return _LANGUAGE_BY_EXTENSION.get(get_extension(name), "")


def is_supported(name: str) -> bool:
    # While a document is open, Microsoft Office keeps a lock file with this prefix beside it.
    is_lock_file = posixpath.basename(name).startswith("~$")
    return get_extension(name) in _KIND_BY_EXTENSION and not is_lock_file


def detect_format(name: str, media_type: str, data: bytes) -> tuple[str, str]:
    """Return the format and the raw file extension for a source's `name`, `media_type` and `data`.

    Raises FormatError if the format is not supported.
    """
    extension = get_extension(name)
    if extension != NOTEBOOK:
        extension = _EXTENSION_BY_MEDIA_TYPE.get(media_type, extension)
    kind = _KIND_BY_MEDIA_TYPE.get(media_type) or _KIND_BY_EXTENSION.get(extension)
    if data.startswith(b"%PDF-") or media_type == "application/pdf":
        kind = PDF
    elif not kind and media_type.startswith("text/"):
        kind = TEXT
    elif not kind and "." not in name[1:] and media_type in ("", "application/octet-stream"):
        kind = HTML if re.match(_HTML_START_PATTERN, data[:1024]) else TEXT if name else MARKDOWN
    if not kind:
        raise FormatError(
            f"the type {media_type or '.' + extension} is not supported; "
            "convert it to Markdown, text, HTML, PDF or docx"
        )
    return kind, {CODE: f".{extension}", TEXT: ".txt"}.get(kind, ".md")

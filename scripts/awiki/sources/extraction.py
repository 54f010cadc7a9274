"""Converting a fetched source to redacted text for the archive. Needs no vault."""

__lazy_modules__ = ["awiki.sources"]

import posixpath
import re

from awiki.core import files, redaction
from awiki.core.errors import FormatError
from awiki.core.record import Record
from awiki.sources import charsets, conversion, decoding, fetching, formats, images
from awiki.sources.fetching import FetchedSource

_MAX_SECRETS = 1000
_EMPTY_SOURCE_MESSAGE = "the source is empty"
_NO_TEXT_MESSAGE = "the document has no visible text"


class ExtractedText(Record):
    """`text` is the content of a raw file with `extension`.

    `full_text` is the source's entire textual content, including markup and metadata. `encoding`
    is "" for a binary source.
    """

    kind: str
    extension: str
    text: str
    full_text: str
    encoding: str
    warnings: list[str]


def extract_text(fetched: FetchedSource, encoding: str | None, timeout: float) -> ExtractedText:
    """Convert `fetched` to text. `encoding` overrides detection; `timeout` limits parsing."""
    if not fetched.data:
        raise FormatError(_EMPTY_SOURCE_MESSAGE)
    kind, extension = formats.detect_format(fetched.name, fetched.media_type, fetched.data)
    if kind in formats.BINARY_KINDS:
        text, full_text, warnings = conversion.convert_binary(kind, fetched.data, timeout)
        if not text.strip():
            raise FormatError(_NO_TEXT_MESSAGE)
        return ExtractedText(kind, extension, text, full_text, "", warnings)
    encoding = encoding or charsets.find_declared_encoding(
        fetched.data, fetched.charset, is_html=kind == formats.HTML
    )
    full_text, encoding, warnings = decoding.decode_text(fetched.data, encoding)
    text = decoding.normalize_text(full_text)
    if not text.strip():
        raise FormatError(_EMPTY_SOURCE_MESSAGE)
    if kind in formats.CONVERTED_TEXT_KINDS:
        text, conversion_warnings = conversion.convert_text(kind, text, fetched.address, timeout)
        warnings += conversion_warnings
        if not text.strip():
            raise FormatError(_NO_TEXT_MESSAGE)
    return ExtractedText(kind, extension, text, full_text, encoding, warnings)


class PreparedSource(Record):
    """A source that is ready to be written to the archive.

    `digest` covers the redacted text and its images, so a web page's advertisements do not affect
    it. `data_digest` covers the bytes as fetched. `original` is None if no original is archived.
    """

    origin: str
    fetcher: str
    name: str
    extension: str
    text: str
    digest: str
    data_digest: str
    encoding: str
    images: dict[str, bytes]
    original: bytes | None
    original_extension: str
    redacted: list[str]
    withheld: list[str]
    warnings: list[str]

    @property
    def size(self) -> int:
        return len(self.text) + len(self.original or b"") + sum(map(len, self.images.values()))


def sanitize_name(text: str) -> str:
    """Return `text`, an address or a file name, as valid UTF-8 with its secrets redacted."""
    return redaction.redact_secrets(text.encode(errors="backslashreplace").decode())[0]


def load_source(
    source: fetching.SourceLocation | fetching.Upload,
    encoding: str | None = None,
    timeout: float = fetching.DEFAULT_TIMEOUT_SECONDS,
    *,
    redact: bool,
) -> PreparedSource:
    """Fetch `source` and extract its text, images and original.

    `encoding` overrides detection. `timeout` applies to the download and to parsing separately.
    With `redact`, secrets are removed, and files from which they cannot be removed are withheld.
    """
    fetched = fetching.fetch_source(source, timeout)
    extracted = extract_text(fetched, encoding, timeout)
    converted_secrets = _find_converted_secrets(extracted)
    redacted_text, secret_kinds = redaction.redact_secrets(
        _redact_values(extracted.text, converted_secrets)
    )
    secret_kinds += converted_secrets.values()
    image_data, warnings = _collect_images(fetched, extracted)
    digest = files.compute_sha256(
        "".join([redacted_text, *map(files.compute_sha256, image_data.values())]).encode()
    )
    name, withheld = sanitize_name(fetched.name), []
    is_converted = extracted.kind in formats.CONVERTED_KINDS
    has_original = is_converted or fetched.fetcher == "http"
    original = fetched.data if has_original else None
    if redact:
        for target, data in image_data.items():
            if kinds := _find_binary_secret_kinds(data):
                secret_kinds += kinds
                withheld.append(target)
        image_data = {target: data for target, data in image_data.items() if target not in withheld}
        if original:
            original, kinds = _redact_original(original, extracted, list(converted_secrets))
            secret_kinds += kinds
            withheld += [] if original else [name or "the original"]
    warnings += [f"{file} contains a secret, so that file was not archived" for file in withheld]
    # The default title of a document omits the extension, while that of a code file keeps it.
    is_document = extracted.kind != formats.CODE and formats.is_supported(name)
    return PreparedSource(
        origin=sanitize_name(fetched.origin),
        fetcher=fetched.fetcher,
        name=posixpath.splitext(name)[0] if is_document else name,
        extension=extracted.extension,
        text=redacted_text if redact else extracted.text,
        digest=digest,
        data_digest=files.compute_sha256(fetched.data),
        encoding="" if extracted.encoding == "utf-8" else extracted.encoding,
        images=image_data,
        original=original,
        # An original with the extension `.md` would be indexed and linked as a note.
        original_extension=f".{extracted.kind}" if is_converted else ".txt",
        redacted=sorted(set(secret_kinds)) if redact else [],
        withheld=withheld,
        warnings=extracted.warnings + warnings,
    )


def revert_to_code(source: PreparedSource) -> PreparedSource:
    """Return `source`, of a converted text format, with its original as the text of a code file."""
    text = decoding.decode_text(source.original or b"", source.encoding)[0]
    text = decoding.normalize_text(text)
    digest = files.compute_sha256(text.encode())
    return source.copy_with(
        extension=source.original_extension, text=text, digest=digest, original=None
    )


def _collect_images(
    fetched: fetching.FetchedSource, extracted: ExtractedText
) -> tuple[dict[str, bytes], list[str]]:
    if extracted.kind != formats.MARKDOWN or "![" not in extracted.text:
        return {}, []
    if fetched.images is not None:
        return images.select_uploaded_images(extracted.text, fetched.images)
    if not fetched.image_root:
        return {}, []
    return images.read_embedded_images(extracted.text, fetched.address, fetched.image_root)


def _find_binary_secret_kinds(data: bytes) -> list[str]:
    return [secret.kind for secret in redaction.find_secrets(data.decode("latin-1"))]


def _find_converted_secrets(extracted: ExtractedText) -> dict[str, str]:
    """Map each secret in a source that was converted to Markdown to its kind.

    Markdown escapes and joined lines can hide a secret from the redactor, so the unescaped text
    and a binary source's full text are scanned too.
    """
    if extracted.kind not in formats.CONVERTED_KINDS:
        return {}
    texts = [re.sub(r"\\([^\w\s]|_)", r"\1", extracted.text), extracted.text]
    texts += [] if extracted.encoding else [extracted.full_text]
    kind_by_value = {
        text[s.start : s.end]: s.kind for text in texts for s in redaction.find_secrets(text)
    }
    if len(kind_by_value) > _MAX_SECRETS:
        raise FormatError(
            f"the source contains {len(kind_by_value)} secrets, more than {_MAX_SECRETS}; "
            "remove them first"
        )
    return kind_by_value


def _redact_values(text: str, kind_by_value: dict[str, str]) -> str:
    """Redact each key of `kind_by_value` in `text`, ignoring Markdown escapes and whitespace."""
    for value in sorted(kind_by_value, key=len, reverse=True):
        words = (r"\\?".join(map(re.escape, word)) for word in value.split())
        pattern = r"(?<![^\W_])\\?" + r"\s*\\?".join(words) + r"(?![^\W_])"
        text = re.sub(pattern, f"REDACTED-{kind_by_value[value]}", text)
    return text


def _redact_original(
    data: bytes, extracted: ExtractedText, converted_secrets: list[str]
) -> tuple[bytes | None, list[str]]:
    """Return the original `data` redacted, or None if that is not possible, and its secret kinds.

    `converted_secrets` are the secret values that were found in the converted text.
    """
    full_text = extracted.full_text
    redacted_text, kinds = redaction.redact_secrets(full_text)
    if not extracted.encoding:
        kinds += _find_binary_secret_kinds(data)
        return None if kinds or converted_secrets else data, kinds
    # HTML tags or entities can hide from the redactor a secret that the rendered page displays.
    if any(value in redacted_text or value not in full_text for value in converted_secrets):
        return None, kinds
    return redacted_text.encode(extracted.encoding, "xmlcharrefreplace") if kinds else data, kinds

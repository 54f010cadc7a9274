"""Reading the ZIP container of an Office document or an EPUB within the size limit."""

import html
import io
import re
import zipfile
import zlib

from awiki.core import files
from awiki.core.errors import FormatError

MAX_MEMBER_COUNT = 20_000
# Encrypted Office documents and the formats before Office 2007 are OLE compound files.
_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_XML_EXTENSIONS = (".xml", ".xhtml", ".html", ".htm", ".opf")
_PARAGRAPH_END = re.compile(r"</(?:\w+:)?(?:p|si|c|div|li|td|h\d)>|<(?:\w+:)?(?:br|tab)\b[^<>]*>")


def read_members(data: bytes) -> dict[str, bytes]:
    """Return the content of each file in the ZIP archive `data`, by name.

    Raises FormatError before decompressing if the declared sizes exceed `MAX_FILE_BYTES`. No member
    is read beyond its declared size.
    """
    if data.startswith(_OLE_SIGNATURE):
        raise FormatError(
            "the document is encrypted or in a format from before Office 2007",
            hint="save a copy in the current format without a password",
        )
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            _check_members(archive.infolist())
            members = {}
            for member in archive.infolist():
                with archive.open(member) as file:
                    members[member.filename] = file.read(member.file_size)
            return members
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise FormatError(f"the document is damaged ({error})", hint="get a new copy") from None


def _check_members(members: list[zipfile.ZipInfo]) -> None:
    size_bytes = sum(member.file_size for member in members)
    if size_bytes > files.MAX_FILE_BYTES or len(members) > MAX_MEMBER_COUNT:
        raise FormatError(
            f"the document unpacks to {size_bytes} bytes in {len(members)} files, over the limit "
            f"of {files.MAX_FILE_BYTES >> 20} MB or {MAX_MEMBER_COUNT} files",
            hint="split it",
        )
    # The formats allow no other method, and `zipfile` does not bound the output of the others.
    if {member.compress_type for member in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise FormatError("the document uses a compression method other than Deflate")


def pack_members(members: dict[str, bytes]) -> io.BytesIO:
    """Return `members` as an uncompressed archive, whose sizes a library can trust."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    buffer.seek(0)
    return buffer


def extract_full_text(members: dict[str, bytes]) -> str:
    """Return the text in `members` for the secret scan, including comments and link targets."""
    texts = []
    for name, content in members.items():
        text = content.decode(errors="replace")
        if name.lower().endswith(_XML_EXTENSIONS):
            # Word splits text into runs at arbitrary offsets, so other tags do not separate it.
            texts += re.findall(r'\b(?:href|src|descr)="([^"<]*)"', text)
            text = re.sub(r"<[^<>]*>", "", _PARAGRAPH_END.sub("\n", text))
        if "\0" not in text:
            texts.append(text)
    return html.unescape("\n".join(texts))

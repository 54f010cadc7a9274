"""Converting an EPUB to Markdown: its title, its authors and its chapters in reading order."""

import posixpath
import re
from urllib.parse import unquote

from lxml import etree

from awiki.core.errors import FormatError
from awiki.sources import webpage
from awiki.sources.converters.html_builder import wrap_text

# An HTML parser reads XHTML's `<title/>` or `<a id="x"/>` as a start tag.
_EMPTY_ELEMENT = re.compile(r"<(?!br\b)([a-z][\w:]*+)([^<>]*)/>")
# A relative URL names a file inside the archive, which the vault does not have.
_RELATIVE_URL_ATTRIBUTE = re.compile(r"""\s(?:href|src)=(?:"[^":]*"|'[^':]*')(?=[^<>]{0,999}>)""")


def convert_book(members: dict[str, bytes]) -> str:
    """Return the EPUB whose archive contains `members` as Markdown."""
    try:
        container = _parse_xml(members["META-INF/container.xml"])
        package_path = container.findall(".//{*}rootfile")[0].attrib["full-path"]
        package = _parse_xml(members[package_path])
        chapter_paths = _list_chapter_paths(package, posixpath.dirname(package_path))
        _check_not_encrypted(members, chapter_paths)
        chapters = [text for path in chapter_paths if (text := _convert_chapter(members[path]))]
    except (LookupError, ValueError, etree.XMLSyntaxError) as error:
        raise FormatError(f"the EPUB is damaged ({error!r})", hint="get a new copy") from None
    authors = ", ".join(creator.text or "" for creator in package.iterfind(".//{*}creator"))
    title = wrap_text("h1", package.findtext(".//{*}title", ""))
    header, text = webpage.convert_document(title + wrap_text("p", authors)), "\n".join(chapters)
    return text if text.startswith(header) else f"{header}\n{text}"


def _parse_xml(data: bytes) -> etree._Element:
    return etree.fromstring(data, etree.XMLParser(resolve_entities=False))


def _list_chapter_paths(package: etree._Element, directory: str) -> list[str]:
    """Return the distinct HTML files in the spine of `package`, which is stored in `directory`."""
    items = {item.get("id"): item for item in package.iterfind(".//{*}item")}
    spine = (items[reference.get("idref")] for reference in package.iterfind(".//{*}itemref"))
    paths = (
        posixpath.normpath(posixpath.join(directory, unquote(item.attrib["href"])))
        for item in spine
        if "html" in item.get("media-type", "") and "nav" not in item.get("properties", "").split()
    )
    return list(dict.fromkeys(paths))


def _check_not_encrypted(members: dict[str, bytes], chapter_paths: list[str]) -> None:
    encryption = _parse_xml(members.get("META-INF/encryption.xml") or b"<encryption/>")
    references = encryption.iterfind(".//{*}CipherReference")
    if {unquote(reference.get("URI", "")) for reference in references} & set(chapter_paths):
        raise FormatError("the EPUB is encrypted with DRM", hint="ingest a copy without it")


def _convert_chapter(data: bytes) -> str:
    # EPUB allows only UTF-8, and UTF-16 with a byte order mark.
    encoding = "utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    html = _EMPTY_ELEMENT.sub(r"<\1\2></\1>", data.decode(encoding))
    return webpage.convert_document(_RELATIVE_URL_ATTRIBUTE.sub("", html))

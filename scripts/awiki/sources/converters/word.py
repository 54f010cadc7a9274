"""Converting a Word document to Markdown with mammoth, from the `office` extra."""

import mammoth

from awiki.sources import webpage
from awiki.sources.converters import zip_container

_CODE_STYLES = ("Code", "Code Block", "Source Code", "HTML Preformatted", "Preformatted Text")
_INLINE_CODE_STYLES = ("Code Char", "Verbatim Char", "HTML Code", "Source Text")
_QUOTE_STYLES = ("Quote", "Intense Quote", "Block Text")
_STYLE_MAP = "\n".join(
    [
        "p[style-name='Title'] => h1:fresh",
        "comment-reference => sup",
        *(f"p[style-name='{name}'] => pre:separator('\\n')" for name in _CODE_STYLES),
        *(f"r[style-name='{name}'] => code" for name in _INLINE_CODE_STYLES),
        *(f"p[style-name='{name}'] => blockquote > p:fresh" for name in _QUOTE_STYLES),
        # The list styles that have no numbering of their own.
        "p[style-name='List Bullet'] => ul > li:fresh",
        "p[style-name='List Number'] => ol > li:fresh",
    ]
)


def convert_document(members: dict[str, bytes]) -> str:
    """Return the docx archive `members` as Markdown, with footnotes, comments and alt texts."""
    result = mammoth.convert_to_html(
        zip_container.pack_members(members),
        style_map=_STYLE_MAP,
        include_embedded_style_map=False,
        external_file_access=False,
        convert_image=mammoth.images.img_element(lambda image: {}),
    )
    # Each footnote and comment ends in an arrow that links back to its reference.
    return webpage.convert_document(result.value.replace(">↑</a>", "></a>"))

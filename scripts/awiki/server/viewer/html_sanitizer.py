"""The HTML that a rendered note may contain. None of it runs code or loads from another host."""

import re

import nh3

_TAG_NAMES = """
    a abbr audio b blockquote br caption center cite code dd del details div dl dt em figcaption
    figure h1 h2 h3 h4 h5 h6 hr i img input ins kbd li mark ol p pre q rp rt ruby s samp section
    small span strike strong sub summary sup table tbody td tfoot th thead tr u ul var video wbr
"""
_TAGS = set(_TAG_NAMES.split())
_ATTRIBUTES = {
    "*": {"class", "id", "title", "dir", "lang"},
    "a": {"href"},
    "audio": {"src", "controls"},
    "video": {"src", "controls", "width"},
    "img": {"src", "alt", "width", "height"},
    "details": {"open", "data-callout"},
    "div": {"data-callout", "align"},
    "input": {"checked"},
    "ol": {"start"},
    "p": {"align"},
    "td": {"align", "colspan", "rowspan"},
    "th": {"align", "colspan", "rowspan"},
}
# A note cannot take the classes or ids of the viewer's own controls.
_CLASS_PREFIXES = (
    *("callout", "task", "embed", "footnote", "math"),
    *("hl-", "tag", "unresolved", "external"),
)
_ID_PREFIXES = ("h-", "b-", "fn")
_SOURCE_PREFIXES = ("/file/", *(f"data:image/{name};" for name in ("png", "jpeg", "gif", "webp")))
_TAG_START = re.compile(r"<(?!!--)(?=/?([^\s/>]{0,40}))")


def _filter_attribute(_: str, name: str, value: str) -> str | None:
    if name == "class":
        return " ".join(word for word in value.split() if word.startswith(_CLASS_PREFIXES)) or None
    if name == "id":
        return value if value.startswith(_ID_PREFIXES) else None
    if name == "src":
        return value if value.startswith(_SOURCE_PREFIXES) else None
    is_data_link = name == "href" and "".join(value.split()).lower().find("data:", 0, 40) >= 0
    return None if is_data_link and not value.startswith(("/", "#", "http")) else value


_CLEANER = nh3.Cleaner(
    tags=_TAGS,
    attributes=_ATTRIBUTES,
    attribute_filter=_filter_attribute,
    url_schemes={"http", "https", "mailto", "data"},
    set_tag_attribute_values={
        "input": {"type": "checkbox", "disabled": ""},
        "img": {"loading": "lazy"},
    },
)


def escape_unknown_tags(html: str) -> str:
    """Return `html` in which a tag that is not allowed, as in `Vec<T>` or `<script>`, is text."""
    return _TAG_START.sub(lambda match: "<" if match[1].lower() in _TAGS else "&lt;", html)


def sanitize_html(html: str) -> str:
    """Return `html` well-formed, with only the allowed tags, attributes and URLs."""
    return _CLEANER.clean(html)

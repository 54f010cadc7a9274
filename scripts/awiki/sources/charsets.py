"""Interpreting the charset that a server or a page declares, as browsers do (WHATWG Encoding)."""

import codecs
import re

_META_CHARSET = re.compile(rb"""(?i)<meta\s[^>]{0,200}?charset\s*=\s*["']?\s*([\w:.-]+)""")
_COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)", re.DOTALL)
_PRESCAN_BYTES = 8192
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
# Labels that browsers know and Python does not, after a leading `x-` is removed.
_CODEC_BY_LABEL = {
    **dict.fromkeys(("windows-874", "dos-874"), "cp874"),
    **dict.fromkeys(("csgb2312", "gb_2312", "gb_2312-80"), "gbk"),
    **dict.fromkeys(("windows-949", "cseuckr", "ks_c_5601-1989", "ksc_5601"), "cp949"),
    **{"iso-8859-8-i": "iso8859-8", "cn-big5": "big5", "koi8": "koi8-r", "mac": "mac-roman"},
}
# Browsers decode these with a superset, and pages depend on its additional characters.
_SUPERSET_BY_CODEC = {
    **dict.fromkeys(("gb2312", "gbk"), "gb18030"),
    **dict.fromkeys(("iso8859-11", "tis-620"), "cp874"),
    **{"euc_kr": "cp949", "big5": "big5hkscs", "iso8859-9": "cp1254", "shift_jis": "cp932"},
}
# Servers declare these by default, whatever the content is, so the content decides.
_DEFAULT_CODEC = re.compile(r"utf-.*|ascii|iso8859-1")
_WEB_CODEC = re.compile(r"cp\d+|iso(?:8859|2022).*|koi8.*|mac-.*|gb18030|big5hkscs|euc_jp")


def find_declared_encoding(data: bytes, header_charset: str, *, is_html: bool) -> str:
    """Return the codec for `header_charset` or the `<meta>` tag of `data`, or "" to detect it.

    A byte order mark overrides both, and an unknown label is ignored.
    """
    if data.startswith(_BYTE_ORDER_MARKS):
        return ""
    meta_labels = _META_CHARSET.findall(_COMMENT.sub(b"", data[:_PRESCAN_BYTES])) if is_html else []
    for label in (header_charset, *map(bytes.decode, meta_labels)):
        label = label.strip().lower().removeprefix("x-")
        try:
            codec = codecs.lookup(_CODEC_BY_LABEL.get(label, label)).name
        except LookupError, ValueError:
            continue
        codec = _SUPERSET_BY_CODEC.get(codec, codec)
        if _DEFAULT_CODEC.fullmatch(codec):
            return ""
        if _WEB_CODEC.fullmatch(codec):
            return codec
    return ""

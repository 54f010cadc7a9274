"""The CSS declarations and class names that hide an element's text from a reader."""

import re

type Style = dict[str, str]

COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
_DECLARATION = re.compile(
    r"(?:^|;)\s*(display|visibility|opacity|font-size|font|(?:max-)?(?:width|height)|overflow(?:-y)?"
    r"|position|left|right|top|text-indent|margin-left|clip|clip-path|transform|animation(?:-name)?"
    r"|color|background(?:-color)?|(?:-webkit-)?background-clip|padding(?:-top|-bottom)?)\s*:([^;!]*)"
)
_LENGTH = re.compile(r"(-?(?:\d+\.?\d*|\.\d+))([a-z%]*)")
_PIXELS_BY_UNIT = {"em": 16.0, "rem": 16.0, "%": 0.16, "vw": 10.0, "vh": 10.0, "in": 96, "cm": 38}
_EMPTY_CLIP = re.compile(r"rect\((?:[01](?:px)?[, ]*){4}\)|inset\((?:50|100)%\)|circle\(0\D*\)")
_TRANSPARENT_COLOR = re.compile(r"transparent|#\w{6}00|#\w{3}0|(?:rgb|hsl)a?\((?:[^,]*,){3} ?0\)")
_COLOR_ALIASES = {
    **dict.fromkeys(("#fff", "#ffffff", "rgb(255,255,255)"), "white"),
    **dict.fromkeys(("#000", "#000000", "rgb(0,0,0)"), "black"),
}
_OFFSCREEN_PIXELS = -900
_MIN_FONT_PIXELS = 2
# The conventional classes of CSS frameworks, whose style sheets are usually external.
HIDING_CLASS = re.compile(
    r"(?i)(?:^|\s)(?:(?:is-|u-)?(?:hidden|invisible)|hide|d-none|display-none|sr-only|show-for-sr"
    r"|[\w-]*visually-?hidden[\w-]*|screen-?reader-(?:text|only)|v-visible-sr|offscreen)(?!\S)"
)


def parse_style(declarations: str) -> Style:
    matches = _DECLARATION.findall(COMMENT.sub("", declarations).lower())
    return {name: value.strip() for name, value in matches}


def _get_pixels(style: Style, *names: str) -> float:
    """Return the smallest length among the properties `names`, or infinity if none is set."""
    matches = (_LENGTH.match(style[name]) for name in names if name in style)
    lengths = (float(match[1]) * _PIXELS_BY_UNIT.get(match[2], 1) for match in matches if match)
    return min(lengths, default=float("inf"))


def is_hidden(style: Style) -> bool:
    """Return whether `style` hides an element and all of its descendants."""
    transform = style.get("transform", "")
    # An entrance animation starts from `opacity: 0`.
    is_animated = "translate" in transform or "animation" in style or "animation-name" in style
    is_clipped = style.get("overflow", style.get("overflow-y")) in ("hidden", "clip")
    # `height: 0` with padding is a box with a fixed aspect ratio.
    has_padding = 0 < _get_pixels(style, "padding-top", "padding-bottom") < float("inf")
    size = _get_pixels(style, "width", "height", "max-width", "max-height")
    return (
        style.get("display") == "none"
        or style.get("visibility") in ("hidden", "collapse")
        or (_get_pixels(style, "opacity") < 0.05 and not is_animated)
        or (is_clipped and size <= 1 and not has_padding)
        or _get_pixels(style, "width") == _get_pixels(style, "height") == 0
        or _get_pixels(style, "left", "right", "top", "text-indent", "margin-left")
        < _OFFSCREEN_PIXELS
        or bool(_EMPTY_CLIP.match(style.get("clip") or style.get("clip-path", "")))
        or bool(re.search(r"scale[xy]?\(0(?:\.0+)?[,)]", transform))
    )


def has_font_size(style: Style) -> bool:
    """Return whether `style` sets a font size that is independent of the parent's."""
    value = style.get("font-size") or style.get("font", "")
    return bool(value) and not re.match(r"[\d.]+(?:em|%)|inherit", value)


def has_tiny_font(style: Style) -> bool:
    # In the `font` shorthand a leading number can be a weight, which is at least 100.
    return _get_pixels(style, "font-size", "font") < _MIN_FONT_PIXELS


def has_invisible_color(style: Style) -> bool:
    """Return whether the text color of `style` is transparent or equals its background color."""
    color, background = (
        _COLOR_ALIASES.get(value.replace(" ", ""), value)
        for value in (
            style.get("color", ""),
            style.get("background-color", style.get("background", "")),
        )
    )
    if "text" in (style.get("background-clip"), style.get("-webkit-background-clip")):
        return False
    is_literal = bool(color) and color not in ("inherit", "initial", "unset", "revert")
    return is_literal and (color == background or bool(_TRANSPARENT_COLOR.fullmatch(color)))

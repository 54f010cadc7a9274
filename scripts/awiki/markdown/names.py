"""File and page names: comparing them, extracting them from wikilinks, and making portable ones."""

import re
import unicodedata

MAX_NAME_BYTES = 120
MAX_TITLE_CHARS = 300
_WINDOWS_DEVICE_NAME = r"(?i)(?:con|conin\$|conout\$|prn|aux|nul|(?:com|lpt)[\d¹²³])(?= *(?:\.|\Z))"


def normalize_name(name: str) -> str:
    """Return `name` as Obsidian compares it: lowercase, NFC, with no-break spaces as spaces."""
    if name.isascii():
        return name.lower()
    return unicodedata.normalize("NFC", name.lower()).replace("\xa0", " ").replace("\u202f", " ")


def is_note(path: str) -> bool:
    return path[-3:].lower() == ".md"


def is_canvas(path: str) -> bool:
    return path[-7:].lower() == ".canvas"


def strip_md_suffix(path: str) -> str:
    return path[:-3] if is_note(path) else path


def get_stem(path: str) -> str:
    """Return the last component of `path`, without any `.md` suffix."""
    return strip_md_suffix(path.rpartition("/")[2])


def is_within(path: str, directory: str) -> bool:
    """Return whether `path` is `directory` or is under it. "" and "." denote the vault root."""
    return f"{normalize_name(path)}/".startswith(build_directory_prefix(directory))


def build_directory_prefix(directory: str) -> str:
    """Return the prefix of the normalized paths under `directory`, which is "" for the root."""
    directory = normalize_name(directory).removeprefix("./").strip("/")
    return "" if directory in ("", ".") else directory + "/"


def is_wikilink(text: str) -> bool:
    """Return whether `text` is enclosed in `[[` and `]]`."""
    return text.startswith("[[") and text.endswith("]]")


def split_wikilink(text: str) -> tuple[str, str, str]:
    """Split `[[target#anchor|display]]` into (`target`, `#anchor`, `display`).

    The brackets around `text` are optional, and an absent component is "". The anchor keeps its
    `#` and whitespace is preserved, so target plus anchor is the destination as written. The
    backslash that escapes `|` in a table is removed.
    """
    destination, _, display = (text[2:-2] if is_wikilink(text) else text).partition("|")
    target, separator, anchor = destination.removesuffix("\\").partition("#")
    return target, separator + anchor, display


def make_slug(title: str) -> str:
    """Convert a `title` such as `Retry policy` to `retry-policy`, keeping letters of any script."""
    text = re.sub(
        r"(?<=[^\W\d])#(?!\w)", " sharp", normalize_name(title).replace("++", " plus plus ")
    )
    text = re.sub(r"['’]", "", text)
    chars = (c if unicodedata.category(c)[0] in "LNM" and c != "\ufe0f" else " " for c in text)
    return _make_portable("-".join("".join(chars).split()))


def make_file_name(title: str) -> str:
    """Return `title` without the characters that are invalid in file names or links."""
    chars = (c if c.isprintable() and c not in '/\\:*?"<>|#^[]%`$' else " " for c in title)
    return _make_portable(unicodedata.normalize("NFC", " ".join("".join(chars).split())))


def _make_portable(name: str) -> str:
    """Truncate `name` to `MAX_NAME_BYTES`, and avoid an empty name or a Windows device name."""
    name = name.encode()[:MAX_NAME_BYTES].decode(errors="ignore").strip(" .-") or "untitled"
    stem, dot, extension = name.partition(".")
    return f"{stem.rstrip()}-page{dot}{extension}" if is_device_name(name) else name


def is_device_name(name: str) -> bool:
    """Return whether Windows takes the file `name` for a device, as it does `con` and `con.txt`."""
    return bool(re.match(_WINDOWS_DEVICE_NAME, name))

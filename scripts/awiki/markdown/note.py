"""A lazily parsed note: each component is computed on first access."""

import re
from functools import cached_property

from awiki.core import files
from awiki.core.errors import FormatError
from awiki.core.record import Record
from awiki.markdown import frontmatter, logseq, markup, names, yaml_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from awiki.markdown.links import Link

_HEADING = re.compile(r"\n {0,3}(?:(#{1,6})[ \t][^\n]*|(===*|---*)[ \t\r]*(?![^\n]))")
_NOT_A_PARAGRAPH = re.compile(r"[-*+][ \t]|\d+[.)][ \t]|[#>|\x1a]|[-*_=]+\s*$|\s*$|\s{4}")
TAG_PATTERN = re.compile(
    r"#(?<!\S#)((?:[\w/-]|[^\x00-\xbf\u2000-\u206f\u3000-\u3003\uff00-\uff0f])+)"
)
_BLOCK_ID = re.compile(r"\^(?<![^\s\]\x1a]\^)([A-Za-z0-9-]+)[ \t\r]*$", re.MULTILINE)
_PRIVATE_FLAG = r"""(?i)(?<![^\r\n])[^\w\r\n]*+private["']?\s*:\s*["']?(?:true|yes|on|y|1)\b"""
_PROPERTY_LINE = r"(?m)^[ \t]*[\w-]+:(?:\s|$)"
# Any other value of `private` makes a note private, such as `1`, `y` or `[true]`.
_PUBLIC_VALUES = ("", "false", "no", "n", "off", "0")


class Heading(Record):
    """`start` is the offset of the heading in the note's text, and `end` that of the next line."""

    level: int
    text: str
    line: int
    start: int
    end: int


class Note:
    """Parsing never raises: invalid frontmatter gives empty `properties` and a `parse_error`."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.text = text = files.convert_cr_line_endings(text)
        self.yaml_start, self.yaml_end, self.body_start = frontmatter.find_offsets(text)
        self.body = text[self.body_start :]
        self.body_line = text.count("\n", 0, self.body_start) + 1

    @property
    def stored_text(self) -> str:
        """The text with any private spans that `masked_note` removed from `text`."""
        return self.text

    @cached_property
    def _parsed_frontmatter(self) -> tuple[dict[str, Any], str]:
        """The properties and the error message, of which at least one is empty."""
        if not self.yaml_start:
            return {}, ""
        try:
            # The newline replaces the `---` line, so that errors have the note's line numbers.
            return yaml_text.load_mapping("\n" + self.text[self.yaml_start : self.yaml_end]), ""
        except FormatError as error:
            return {}, f"broken properties: {error}"

    @property
    def properties(self) -> dict[str, Any]:
        return self._parsed_frontmatter[0]

    @property
    def parse_error(self) -> str:
        """The reason why the frontmatter is invalid, or ""."""
        return self._parsed_frontmatter[1]

    @cached_property
    def _logseq_properties(self) -> dict[str, str]:
        return logseq.parse_page_properties(self.body)

    def get_property_text(self, name: str) -> str:
        """Return the property `name` on one line, or "" if it is absent or not a string."""
        return frontmatter.coerce_text(self.properties.get(name))

    @property
    def is_private(self) -> bool:
        """Whether the note has `private: true`, even in frontmatter that does not parse."""
        if self.parse_error or (not self.yaml_start and self.body.lstrip().startswith("---")):
            head = self.text[: self.yaml_end or yaml_text.MAX_YAML_CHARS]
            return bool(re.search(_PRIVATE_FLAG, head))
        values = (
            value for key, value in self.properties.items() if key.lower().strip() == "private"
        )
        return any(
            item.lower() not in _PUBLIC_VALUES
            for value in (*values, self._logseq_properties.get("private"))
            for item in frontmatter.coerce_list(value)
        )

    def require_valid_properties(self, name: str) -> None:
        """Raise FormatError, which calls the text `name`, if it has properties that do not parse.

        Text between two horizontal rules is not properties, unless a line of it has `name:` form.
        """
        block = self.text[self.yaml_start : self.yaml_end]
        if self.parse_error and (self.is_private or re.search(_PROPERTY_LINE, block)):
            raise FormatError(f"{name} has {self.parse_error}; correct them, or remove them")
        if self.is_private and not (self.yaml_start or self._logseq_properties):
            raise FormatError(
                f"{name} has broken properties: line 1: `private` takes effect only between two "
                "`---` lines, the first at the very start"
            )

    @cached_property
    def masked_body(self) -> str:
        """The body with code, math and HTML masked. Offsets are the same as in `body`."""
        return markup.mask_non_prose(self.body)

    @cached_property
    def headings(self) -> list[Heading]:
        headings = []
        line, previous_start = self.body_line, 0
        # The prepended newline makes `match.start()` the offset of the matched line in the body.
        for match in _HEADING.finditer("\n" + self.masked_body):
            start, end = match.start(), match.end() - 1
            if match[1]:
                level, text = len(match[1]), self.body[start:end].strip().lstrip("#").strip()
                stripped = text.rstrip("#")
                text = stripped.rstrip() if stripped[-1:] in (" ", "\t") else text
            else:
                underline_start, start = (
                    start,
                    self.masked_body.rfind("\n", 0, max(start - 1, 0)) + 1,
                )
                if not underline_start or _NOT_A_PARAGRAPH.match(
                    self.masked_body, start, underline_start
                ):
                    continue
                level, text = 1 + (match[2][0] == "-"), self.body[start:underline_start].strip()
            line += self.body.count("\n", previous_start, start)
            previous_start = start
            end = min(self.body_start + end + 1, len(self.text))
            headings.append(Heading(level, text, line, self.body_start + start, end))
        return headings

    def find_section_end(self, heading: Heading) -> int:
        """Return the end offset of the section under `heading`, including its subsections."""
        for other in self.headings:
            if other.start > heading.start and other.level <= heading.level:
                return other.start
        return len(self.text)

    @cached_property
    def title_heading(self) -> Heading | None:
        """The level 1 heading at the start of the body, if there is one."""
        for heading in self.headings[:1]:
            if heading.level == 1 and not self.text[self.body_start : heading.start].strip():
                return heading
        return None

    @property
    def title(self) -> str:
        heading = self.title_heading.text if self.title_heading else ""
        declared = self.get_property_text("title") or self._logseq_properties.get("title")
        return declared or logseq.get_page_name(self.path) or heading or names.get_stem(self.path)

    @property
    def aliases(self) -> list[str]:
        aliases = frontmatter.coerce_list(
            self.properties.get("aliases") or self.properties.get("alias")
        )
        return aliases + logseq.split_page_list(self._logseq_properties.get("alias", ""))

    @property
    def sources(self) -> list[str]:
        """The `sources` property as paths or URLs. A wikilink is reduced to its destination."""
        resources = (
            item if isinstance(item, str) else frontmatter.coerce_text(item.get("resource"))
            for item in frontmatter.coerce_citations(self.properties.get("sources"))
        )
        return [
            "".join(names.split_wikilink(source)[:2]) if names.is_wikilink(source) else source
            for source in filter(None, resources)
        ]

    @property
    def property_tags(self) -> list[str]:
        value = self.properties.get("tags") or self.properties.get("tag")
        return [tag for item in frontmatter.coerce_list(value, ", ") if (tag := item.lstrip("#"))]

    @property
    def inline_tags(self) -> list[tuple[str, int]]:
        """Each tag in the body, with the offset of its `#` in `text`."""
        matches = (
            match for match in TAG_PATTERN.finditer(self.masked_body) if not match[1].isdecimal()
        )
        return [
            (match[1], self.body_start + match.start())
            for match in matches
            if not _is_inside_wikilink(self.masked_body, match.start())
        ]

    @property
    def tags(self) -> list[str]:
        logseq_tags = logseq.split_page_list(self._logseq_properties.get("tags", ""))
        inline_tags = (tag for tag, _ in self.inline_tags)
        return list(dict.fromkeys([*self.property_tags, *logseq_tags, *inline_tags]))

    @property
    def block_ids(self) -> list[str]:
        return _BLOCK_ID.findall(self.masked_body)

    @cached_property
    def links(self) -> list[Link]:
        from awiki.markdown import links

        return links.parse_note_links(self)

    @property
    def render_hash(self) -> str:
        """A hash of the body. It excludes the frontmatter, which Obsidian may reformat."""
        body = self.body.replace("\r\n", "\n").removeprefix("\n").rstrip("\n") + "\n"
        return "sha256:" + files.compute_sha256(body.encode())[:16]


def _is_inside_wikilink(masked_body: str, offset: int) -> bool:
    line_prefix = masked_body[max(offset - 256, 0) : offset].rpartition("\n")[2]
    return line_prefix.rfind("[[") > line_prefix.rfind("]]")

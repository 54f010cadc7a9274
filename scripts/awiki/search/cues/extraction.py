"""Extracting the cues of a page from its properties and its text, with their keys."""

import builtins
import os
import re

from awiki.core import path_globs, platform, shell_commands
from awiki.index import languages
from awiki.markdown import cue_properties
from awiki.search import answers
from awiki.search.cues import page_cues, terms
from awiki.search.cues.page_cues import NEUTRAL, PROBLEM, PROHIBITED, RECOMMENDED, Command, PageCues

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from awiki.index.catalog import Page

MAX_TEXT_CHARS = 20_000
_MAX_TERMS = 120
_MAX_CUES_PER_KIND = 40
_MAX_WORDS = 400
_MAX_SPAN_CHARS = 300
_MAX_QUOTE_WORDS = 24
_ROLE_BY_SECTION = {
    answers.ANSWER: RECOMMENDED,
    answers.PROBLEM: PROBLEM,
    answers.REJECTED: PROHIBITED,
}
_SPAN = re.compile(r"``(.+?)``|`([^`]+)`|(?<!\w)[\"“]([^\"“”`]{8,300})[\"”]")
_BARE_PATH = re.compile(r"(?<![\w/:.@-])(?:[\w.@*-]++/)*+[\w.@*-]*+")
_FILE_NAME = re.compile(r"[\w@*.{},+-]*\.[A-Za-z{][\w{},]{0,9}|[A-Z]\w*file|[A-Z]{6,}")
_PROGRAM = re.compile(r"[\w.@/+-]*[a-z][\w.+-]*")
# An error code, an exception or a test: it has an inner capital, an underscore or `::`.
_NAME = re.compile(r"(?=.{5})[\w.:-]+(?:[A-Z]|_|::)[\w.:-]*")
_PLACEHOLDER = re.compile(r"<[\w -]+>|\.\.\.|…")
# The last of these before a mention decides its role.
_ROLE_MARKER = re.compile(
    r"(?i)(?P<prohibited>\b(?:never|don['’]t|(?:do|must|should|may) not|avoid|instead of|nothing"
    r"|rather than|no longer|stop using|forbidden|nie|niemals|jamais|nunca)\b"
    r"|(?:^|(?<=[,.] ))not?\b|不要|禁止)"
    r"|(?P<recommended>(?:^|(?<=[,;:.] )|\b(?:but|then|so) )(?:(?:always|only|instead|just) )?"
    r"(?:use|run|call|prefer|pass)\b|\balways\b)|(?P<neutral>[.!?;](?= |$)|\bbecause\b)"
)
_FAILURE_VERB = re.compile(
    r" (?:\w+ )?(?:fails|breaks|hangs|crashes|deletes|destroys|wipes|overwrites|corrupts"
    r"|does not work|doesn't work|is (?:broken|forbidden|not allowed))\b"
)
_MESSAGE_INTRODUCTION = re.compile(r"(?i)\b(?:error|fail|fatal|abort|exception|panic|crash|rais)")
_BUILTIN_ERRORS = frozenset(name.encode() for name in dir(builtins) if name.endswith("Error"))


def extract_cues(page: Page, text: str) -> tuple[PageCues, dict[int, int]]:
    """Return the cues of `page`, whose visible text is `text`, and its project's postings."""
    extractor = _CueExtractor(page)
    extractor.add_text(text[:MAX_TEXT_CHARS])
    return extractor.cues, extractor.build_postings()


def _is_generic(word: bytes) -> bool:
    return word in _BUILTIN_ERRORS or languages.is_generic_word(word.decode(errors="replace"))


def _split_blocks(text: str) -> Iterator[tuple[str, int, bool]]:
    """Yield (text, section's role, is code) for each paragraph, list item and line of code."""
    role, is_in_code, lines = NEUTRAL, False, list[str]()
    for line in map(str.strip, [*text.replace("\\\n", " ").split("\n"), ""]):
        is_fence = line.lstrip("> ").startswith(("```", "~~~"))
        label = "" if is_in_code else answers.classify_line(line)
        if lines and (is_fence or label or not line or re.match(r"[-*+#|]|\d+\. ", line)):
            yield " ".join(lines), role, False
            lines = []
        if is_fence:
            is_in_code = not is_in_code
        elif is_in_code:
            yield line.removeprefix("$ "), role, True
        elif line:
            if label or line.startswith("#"):
                role = _ROLE_BY_SECTION.get(label, NEUTRAL)
            lines.append(line.lstrip("#>-*+ "))


class _CueExtractor:
    def __init__(self, page: Page) -> None:
        declared_paths, declared_commands, declared_errors, situations = (
            cue_properties.get_cues(page.properties, name) for name in cue_properties.NAMES
        )
        self.cues = PageCues(
            path=page.path,
            project=page.project.lower(),
            is_rule=page.type.lower() == "rule",
            declared_paths=[
                platform.to_slashes(os.path.expanduser(glob))
                for cue in declared_paths
                for glob in path_globs.expand_braces(cue.replace("\\", "/"))
            ],
            declared_commands=[
                words for cue in declared_commands for words in _list_outer_commands(cue)[-1:]
            ],
            declared_errors=list(filter(None, map(terms.normalize_output, declared_errors))),
            paths=[],
            commands=[],
            options=[],
            quotes=[],
            words=b"",
            title_terms={},
            symptoms=[],
        )
        self._term_bits: dict[bytes, int] = {}
        self._add_terms(page.title, page_cues.IN_TITLE)
        self.cues.title_terms = {
            term: page_cues.get_term_weight(bits) for term, bits in self._term_bits.items()
        }
        self._add_terms(" ".join(situations), 0)
        self._add_paragraph(page.title, PROBLEM)

    def add_text(self, text: str) -> None:
        self.cues.words = b" ".join(terms.split_words(terms.remove_directories(text))[:_MAX_WORDS])
        for block, role, is_code in _split_blocks(text):
            if is_code:
                self._add_span(block, role, is_code=True)
            else:
                self._add_paragraph(block, role)

    def _add_terms(self, text: str, bits: int) -> None:
        for term, word in terms.split_terms(text).items():
            if word not in languages.ENGLISH_STOP_WORDS:
                generic_bit = page_cues.IS_GENERIC if _is_generic(word) else 0
                self._term_bits[term] = self._term_bits.get(term, generic_bit) | bits

    def _add_paragraph(self, text: str, section_role: int) -> None:
        self._add_terms(text, page_cues.IN_PROBLEM if section_role == PROBLEM else 0)
        prose = _SPAN.sub(lambda span: "\0" * len(span[0]), text)
        mentions = [span for span in _BARE_PATH.finditer(prose) if _is_path(span[0].rstrip("."))]
        markers = list(_ROLE_MARKER.finditer(prose))
        for span in [*_SPAN.finditer(text), *mentions][: 4 * _MAX_CUES_PER_KIND]:
            marker = next((m for m in reversed(markers) if m.end() <= span.start()), None)
            role = section_role
            if marker and marker["prohibited"]:
                role = PROHIBITED
            elif marker and marker["recommended"]:
                role = RECOMMENDED
            elif _FAILURE_VERB.match(prose, span.end()) or _MESSAGE_INTRODUCTION.search(
                prose, max(span.start() - 20, 0), span.start()
            ):
                role = PROBLEM
            if span.re is _BARE_PATH:
                self._add_path(span[0].rstrip("."), role)
            else:
                self._add_span(span[span.lastindex or 0].strip(), role, is_code=not span[3])

    def _add_path(self, path: str, role: int) -> None:
        for glob in path_globs.expand_braces(_PLACEHOLDER.sub("*", path).removeprefix("./")):
            if terms.get_path_anchor(glob):
                _append_cue(self.cues.paths, (glob, role))

    def _add_span(self, text: str, role: int, *, is_code: bool) -> None:
        """Add the code span or quotation `text` as each kind of cue that it could be."""
        text, cues = text[:_MAX_SPAN_CHARS], self.cues
        if is_code:
            problem_bit = page_cues.IN_PROBLEM if role == PROBLEM else 0
            self._add_terms(text, page_cues.IN_CODE | problem_bit)
            if _is_path(_PLACEHOLDER.sub("*", text)):
                self._add_path(text, role)
            if text.startswith("-"):
                _append_cue(cues.options, (text.split()[0], role))
            for words in _list_outer_commands(_PLACEHOLDER.sub("*", text)):
                if _PROGRAM.fullmatch(words[0]):
                    _append_cue(cues.commands, (words, role))
            if role == PROBLEM and _NAME.fullmatch(text) and text.encode() not in _BUILTIN_ERRORS:
                _append_cue(cues.symptoms, text)
        message = terms.remove_directories(_PLACEHOLDER.sub(" ", text))
        quote = terms.split_words(message)[:_MAX_QUOTE_WORDS]
        if (" " in text or not text.isascii()) and len(quote) > 1 and role != RECOMMENDED:
            specific_count = sum(
                len(word) > 1 and word not in languages.ENGLISH_STOP_WORDS and not _is_generic(word)
                for word in quote
            )
            _append_cue(cues.quotes, (quote, specific_count))

    def build_postings(self) -> dict[int, int]:
        cues = self.cues
        keys = [
            *[(terms.DECLARED_PATH, terms.get_path_anchor(glob)) for glob in cues.declared_paths],
            *[(terms.DECLARED_COMMAND, Command(w).get_anchor()) for w in cues.declared_commands],
            *[(terms.FILE, terms.get_path_anchor(glob)) for glob, _ in cues.paths],
            *[(terms.COMMAND, Command(words).get_anchor()) for words, _ in cues.commands],
        ]
        postings = {terms.hash_key(*key): 0 for key in keys}
        for term in cues.title_terms if cues.is_rule else ():
            postings[terms.hash_key(terms.RULE_TITLE, term)] = 0
        marked_bits = page_cues.IN_TITLE | page_cues.IN_CODE
        ranked_terms = sorted(self._term_bits.items(), key=lambda item: not item[1] & marked_bits)
        for term, bits in ranked_terms[:_MAX_TERMS]:
            postings[terms.hash_key(terms.TERM, term)] = bits
        return postings


def _append_cue[T](cues: list[T], cue: T) -> None:
    if len(cues) < _MAX_CUES_PER_KIND and cue not in cues:
        cues.append(cue)


def _list_outer_commands(command_line: str) -> list[list[str]]:
    """Return the commands of `command_line`, without those that a wrapper runs."""
    commands = shell_commands.split_commands(command_line)
    return [
        words
        for index, words in enumerate(commands)
        if not index or not shell_commands.is_wrapper(commands[index - 1])
    ]


def _is_path(text: str) -> bool:
    if " " in text or ":" in text or "(" in text:
        return False
    return "/" in text.lstrip("/") or bool(_FILE_NAME.fullmatch(text))

"""Searching for regular expressions and literal text, as grep does."""

import marshal
import math
import re
import time

from awiki.core import platform
from awiki.core.errors import UsageError
from awiki.core.record import Record
from awiki.index import catalog, database
from awiki.search import excerpts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from sqlite3 import Connection

    from awiki.vault.vault import Vault

# The context kept before a match when its line is too long for a snippet.
_LEADING_CONTEXT_CHARS = 60
# A scan may use this much CPU time, plus what its progress through the text accounts for.
_TIMEOUT_SECONDS = 3
_MIN_CHARS_PER_SECOND = 1_000_000
_TIMER_INTERVAL_SECONDS = 0.25
# With more literals, one pass for each is slower than the regular expression.
_MAX_LITERALS = 8
_MAX_LIKE_CHARS = 200


class PatternMatch(Record):
    """The first match in `page`, at `position` in the chunk `text` that starts on `first_line`."""

    page: catalog.Page
    first_line: int
    headings: bytes
    text: str
    position: int

    def build_excerpt(self) -> tuple[str, int, str]:
        """Return the match's heading, line number and snippet, with secrets masked."""
        line_offset = self.text.count("\n", 0, self.position)
        line_number = self.first_line + line_offset
        headings = [text for line, text in marshal.loads(self.headings) if line <= line_number]
        column = self.position - self.text.rfind("\n", 0, self.position)
        line_text = excerpts.redact_text(self.text).split("\n")[line_offset]
        is_truncated = len(line_text) > excerpts.MAX_SNIPPET_CHARS
        start = max(column - _LEADING_CONTEXT_CHARS, 0) if is_truncated else 0
        snippet = line_text[start : start + excerpts.MAX_SNIPPET_CHARS].strip()
        return excerpts.redact_text(headings[-1]) if headings else "", line_number, snippet


def compile_patterns(
    regex: Sequence[str], fixed: Sequence[str], *, word: bool
) -> list[re.Pattern[str]]:
    """Compile the expressions `regex` and the literals `fixed` as case-insensitive patterns.

    `word` requires word boundaries. Each expression is compiled separately, so that its group
    numbers stay valid.
    """
    expressions = [text.removeprefix("(?i)") for text in regex]
    expressions += ["|".join(map(re.escape, fixed))] if fixed else []
    try:
        return [
            re.compile(rf"(?<!\w)(?:{text})(?!\w)" if word else text, re.IGNORECASE | re.MULTILINE)
            for text in expressions
        ]
    except (re.error, RecursionError, OverflowError) as error:
        reason = getattr(error, "msg", error)
        raise UsageError(f"the regular expression does not parse: {reason}") from None


def find_matches(
    vault: Vault,
    page_filter: catalog.PageFilter,
    patterns: list[re.Pattern[str]],
    literals: Sequence[str] = (),
) -> dict[int, PatternMatch]:
    """Return the first match of any of `patterns` by page id, the newest page first.

    `literals`, if given, are all that `patterns` can match, so SQLite can skip most chunks. Raises
    UsageError if a pattern backtracks for longer than `_TIMEOUT_SECONDS`.
    """
    like_patterns = (
        list(map(_build_like_pattern, literals)) if len(literals) <= _MAX_LITERALS else []
    )
    prefilter = " OR ".join(["coalesce(source_text, text) LIKE ?"] * len(like_patterns)) or "1"
    sql = f"""
        SELECT page, line, headings, coalesce(source_text, text)
        FROM pages JOIN parts ON page = pages.id
        WHERE {page_filter.sql} AND {vault.policy.sql_predicate} AND ({prefilter})
        ORDER BY pages.id, line, parts.id
    """

    def query_matches(db: Connection) -> dict[int, PatternMatch]:
        chunks = db.execute(sql, (*page_filter.values, *like_patterns))
        # A literal cannot backtrack, and the chunks that SQLite skips would not extend a deadline.
        first_matches = _scan_chunks(chunks, patterns, math.inf if literals else _TIMEOUT_SECONDS)
        pages = catalog.list_pages(db, catalog.PageFilter().require_ids(first_matches))
        return {
            page.id: PatternMatch(page, *first_matches[page.id])
            for page in sorted(pages, key=lambda page: page.updated, reverse=True)
        }

    return database.query_index(vault, query_matches)


def _build_like_pattern(literal: str) -> str:
    """Return a LIKE pattern for a superset of the texts that contain `literal` in any case.

    LIKE ignores only ASCII case, so a character with a non-ASCII case variant becomes a wildcard.
    That includes i, k and s, which `re` matches with U+0131, U+212A and U+017F.
    """
    characters = [
        char
        if char not in "iIkKsS%"
        and char.isprintable()
        and (char.isascii() or char.lower() == char == char.upper())
        else "_"
        for char in literal[:_MAX_LIKE_CHARS]
    ]
    return f"%{''.join(characters).strip('_')}%"


def _scan_chunks(
    chunks: Iterable[tuple[int, int, bytes, str]], patterns: list[re.Pattern[str]], timeout: float
) -> dict[int, tuple[int, bytes, str, int]]:
    """Return the line, headings, text and match offset of each page's first matching chunk."""
    first_matches = {}
    deadline = time.process_time() + timeout

    def check_deadline() -> None:
        if time.process_time() > deadline:
            raise UsageError(
                f"the regular expression timed out after {_TIMEOUT_SECONDS} s; simplify it"
            )

    platform.set_cpu_timer(_TIMER_INTERVAL_SECONDS, check_deadline)
    try:
        for page_id, line, headings, text in chunks:
            if page_id in first_matches:
                continue
            matches = (pattern.search(text) for pattern in patterns)
            if positions := [match.start() for match in matches if match]:
                first_matches[page_id] = line, headings, text, min(positions)
            deadline += len(text) / _MIN_CHARS_PER_SECOND
    finally:
        platform.set_cpu_timer(0, check_deadline)
    return first_matches

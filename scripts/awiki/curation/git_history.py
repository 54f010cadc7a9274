"""The fixes and reverts in a repository's history that no page covers."""

import itertools
import os
import re

from awiki.core import dates, git_program, projects, redaction, repositories
from awiki.core.errors import AwikiError, UsageError
from awiki.core.record import Record
from awiki.index import catalog, database, entries
from awiki.markdown.note import Note
from awiki.pages import similarity
from awiki.search import filters, standing_pages
from awiki.vault.vault import Vault

FIX, REVERT = "fix", "revert"
_MAX_COMMITS = 2000
_MAX_PAGES = 2000
_MAX_BODY_CHARS = 400
_MAX_LISTED_FILES = 5
_SHORT_HASH_CHARS = 7
# The fraction of the weight of a subject's terms that a page's title must have to cover it.
_MIN_TITLE_COVERAGE = 0.5
_MIN_TEXT_COVERAGE = 0.8
_LOG_FORMAT = "--format=%x00%x00%H%x00%cs%x00%s%x00%b%x00"
_REVERT_SUBJECT = re.compile(r"(?i)^(?:[\w()/.-]+!?: *|\[.*?\] *)?(?:revert|roll ?back|back ?out)")
_FIX_SUBJECT = re.compile(
    r"(?i)\b(?:(?:bug|hot)?fix(?:e[sd]|ing)?|bug|regression|work ?around|crash(?:es)?|deadlock"
    r"|race|leaks?|hangs?)\b|修复|修正"
    r"|^(?:[\w()/.-]+: *)?(?:avoid|prevent|correct|repair|restore|guard|stop|don't|do not)\b"
)
_FIX_BODY = re.compile(
    r"(?i)\b(?:fix(?:e[sd])?:? +(?:#\d|https?:|[0-9a-f]{7})|regression"
    r"|(?:broke|crashed|hung|deadlocked|leaked|corrupted)\b)"
)
_TRIVIAL_SUBJECT = re.compile(
    r"(?i)^(?:docs?|style|chore|release)\b|^(?:fixup|squash)!|\(deps(?:-dev)?\)"
    r"|\b(?:typos?|spelling|grammar|wording|whitespace|lint(?:ing|er)?|readme|changelog|docs?"
    r"|docstrings?|documentation|(?:broken|dead) links?)\b"
)
_PROSE_SUFFIXES = (".md", ".rst", ".adoc")
_TRAILER = re.compile(r"(?im)^(?:[\w-]+-by|change-id|cc): .*$|^-{3,}$")
_HASH = re.compile(rf"\b[0-9a-f]{{{_SHORT_HASH_CHARS},64}}\b")


class Commit(Record):
    """A commit whose `kind` is fix or revert. `body` and `files` are truncated."""

    hash: str
    kind: str
    date: str
    subject: str
    body: str
    files: list[str]


class CommitList(Record):
    """The uncovered `commits` of `project`. `more` counts those that the limit omitted."""

    project: str
    commits: list[Commit]
    more: int


def list_uncovered_commits(
    vault: Vault, since: str | None = None, limit: int = 10, *, directory: str = ""
) -> CommitList:
    """List up to `limit` fixes and reverts in the repository at `directory` that no page covers.

    A page covers a commit if it names its hash, or is about its subject. Reverts come first, then
    fixes with an explanation, each newest first. `since` is a date or an age such as `7d`.
    """
    if limit < 1:
        raise UsageError(f"`limit` is {limit}; it must be at least 1")
    directory = projects.resolve_working_directory(directory)
    if not (repository := repositories.read_repository(directory)):
        raise AwikiError(f"{directory} is not in a git repository; run this in a project")
    project = projects.get_project_name(directory)
    commits = _read_commits(repository.worktree, since)
    page_filter = standing_pages.require_live(filters.build_scope_filter(vault))
    condition, *values = catalog.build_project_condition(project)
    pages = database.query_index(
        vault,
        lambda db: standing_pages.select_newest_pages(
            db,
            page_filter,
            _MAX_PAGES,
            f"type != 'handoff' AND (project = '' OR {condition})",
            *values,
        ),
    )
    named_hashes: set[str] = set()
    profiles = []
    for page in pages:
        note = entries.load_note(vault.root, page.path)[0]
        named_hashes.update(word[:_SHORT_HASH_CHARS] for word in _HASH.findall(note.text))
        if page.project and page.type != "source":
            profiles.append(similarity.Profile(page.title, page.type, note))
    commits = [
        commit
        for commit in commits
        if commit.hash[:_SHORT_HASH_CHARS] not in named_hashes and not _is_covered(commit, profiles)
    ]
    commits.sort(key=lambda commit: (commit.kind != REVERT, not commit.body))
    listed = [_redact_commit(commit) for commit in commits[:limit]]
    return CommitList(project, listed, len(commits) - len(listed))


def _read_commits(worktree: str, since: str | None) -> list[Commit]:
    """Return the fixes and reverts among the last `_MAX_COMMITS` of HEAD, newest first."""
    completed = git_program.run_unattended(
        *(worktree, "-c", "core.quotePath=false", "log", "--no-merges", "--no-show-signature"),
        *("--no-color", "--encoding=UTF-8", "--name-only", "--no-renames", "--ignore-missing"),
        *([f"--max-age={max(int(dates.parse_time_argument(since)), 0)}"] if since else []),
        *(f"--max-count={_MAX_COMMITS}", _LOG_FORMAT, "HEAD", "--"),
    )
    if completed.returncode:
        raise AwikiError(f"git cannot read {worktree}: {os.fsdecode(completed.stderr).strip()}")
    fields = completed.stdout.decode(errors="replace").split("\0")[1:]
    commits = []
    for _, commit_hash, date, subject, body, names in itertools.batched(fields, 6, strict=True):
        files = [name for name in names.split("\n") if name]
        if kind := _classify_commit(subject, body, files):
            body = " ".join(_TRAILER.sub("", body).split())
            commits.append(Commit(commit_hash, kind, date, subject, body, files))
    return commits


def _classify_commit(subject: str, body: str, files: list[str]) -> str:
    if _REVERT_SUBJECT.match(subject) or "This reverts commit" in body:
        return REVERT
    is_prose = bool(files) and all(name.endswith(_PROSE_SUFFIXES) for name in files)
    if is_prose or _TRIVIAL_SUBJECT.search(subject) or re.match(r"(?i)feat\b", subject):
        return ""
    return FIX if _FIX_SUBJECT.search(subject) or _FIX_BODY.search(body) else ""


def _is_covered(commit: Commit, profiles: list[similarity.Profile]) -> bool:
    """Return whether a page has most terms of the subject of `commit`, and half in its title."""
    subject = _FIX_SUBJECT.sub("", _REVERT_SUBJECT.sub("", commit.subject))
    terms = similarity.Profile(subject, "", Note("", "")).title_terms
    total_weight = sum(terms.values())

    def compute_coverage(page_terms: dict[str, float]) -> float:
        return sum(weight for term, weight in terms.items() if term in page_terms) / total_weight

    return len(terms) > 1 and any(
        compute_coverage(profile.title_terms) >= _MIN_TITLE_COVERAGE
        and compute_coverage(profile.terms) >= _MIN_TEXT_COVERAGE
        for profile in profiles
    )


def _redact_commit(commit: Commit) -> Commit:
    subject, body = (redaction.redact_secrets(text)[0] for text in (commit.subject, commit.body))
    return commit.copy_with(
        subject=subject[:_MAX_BODY_CHARS],
        body=body[:_MAX_BODY_CHARS] + " …" * (len(body) > _MAX_BODY_CHARS),
        files=commit.files[:_MAX_LISTED_FILES],
    )

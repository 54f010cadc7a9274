"""The handoff operation: a session log and its entry in the daily log, linked both ways."""

import re
import shlex
import time
import zlib

from awiki.conversations import content_filter, daily_log, transcript
from awiki.core import dates, files, templates
from awiki.core.errors import AwikiError, UsageError
from awiki.core.record import Record
from awiki.index import catalog, database, entries
from awiki.markdown import escape, frontmatter, names, private_spans
from awiki.markdown.note import Note
from awiki.pages import editor, linker, page_flags, placement
from awiki.search import filters, staleness, standing_pages
from awiki.vault import authorship, layout
from awiki.vault.transaction import Transaction, retry_on_conflict
from awiki.vault.vault import Vault


def compute_checksum(text: str) -> str:
    """Return a checksum of `text` that ignores differences in whitespace."""
    return f"{zlib.crc32(' '.join(text.split()).encode(errors='replace')):08x}"


def split_sections(text: str, default_heading: str) -> dict[str, str]:
    """Return the sections of `text` by heading. Text before the first has `default_heading`."""
    note = Note("", text.replace("\r\n", "\n"))
    has_single_title = sum(heading.level == 1 for heading in note.headings) == 1
    title = note.title_heading if has_single_title else None
    candidates = [heading for heading in note.headings if heading != title]
    section_level = max(min((heading.level for heading in candidates), default=2), 2)
    headings = [heading for heading in candidates if heading.level <= section_level]
    starts = [(default_heading, title.end if title else note.body_start if note.properties else 0)]
    starts += [(heading.text or default_heading, heading.end) for heading in headings]
    ends = [*(heading.start for heading in headings), len(note.text)]
    sections: dict[str, str] = {}
    first_spellings: dict[str, str] = {}
    for (name, start), end in zip(starts, ends, strict=True):
        if body := note.text[start:end].strip("\n").rstrip():
            name = first_spellings.setdefault(normalize_heading(name), name)
            sections[name] = f"{sections.get(name, '')}\n\n{body}".lstrip("\n")
    return sections


def normalize_heading(heading: str) -> str:
    return re.sub(r"\bartifacts\b", "artefacts", names.normalize_name(heading).rstrip(": "))


def merge_sections(
    note: Note, sections: dict[str, str], checksums: dict[str, str]
) -> tuple[str, list[str]]:
    """Return the text of `note` with `sections`, and the headings that a user had edited.

    `checksums` maps the checksum of each heading to that of the text last written under it, and
    is updated in place. A section that still matches is replaced; an edited one is appended to.
    """
    edited_headings = []
    for name, text in sections.items():
        key = normalize_heading(name)
        heading_checksum, new_checksum = compute_checksum(key), compute_checksum(text)
        old_checksum = checksums.get(heading_checksum)
        if old_checksum == new_checksum:
            continue
        matches = (h for h in note.headings if h.level == 2 and normalize_heading(h.text) == key)
        if heading := next(matches, None):
            end = note.find_section_end(heading)
            if compute_checksum(note.text[heading.end : end]) in (old_checksum, new_checksum):
                prefix, addition = note.text[: heading.end], text
            else:
                prefix, addition = (
                    note.text[:end],
                    f"As of {dates.format_local(dates.TIME_OF_DAY)}:\n\n{text}",
                )
                edited_headings.append(heading.text)
            new_text = editor.append_block(Note(note.path, prefix), addition).rstrip("\r\n")
            suffix = note.text[end:]
            new_text += files.detect_line_ending(note.text) * (2 if suffix else 1) + suffix
        else:
            new_text = editor.append_block(note, f"## {name}\n\n{text}")
        note, checksums[heading_checksum] = Note(note.path, new_text), new_checksum
    return note.text, edited_headings


SESSION_LOG_DIRECTORY = "Session Logs"
SENTENCE_END_PATTERN = r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s+"
_PAGE_TYPE = "handoff"
_SECTIONS = ("Goal", "State", "Decisions", "Artefacts", "Commands", "Blockers", "Next steps")
# The checksums of the sections and of the daily log entry as written. A mismatch is a user's edit.
_SECTION_HASHES_PROPERTY, _ENTRY_HASH_PROPERTY = "section_hashes", "daily_hash"
_MAX_TEXT_CHARS = 200_000
_MAX_SECTIONS = 50
_MAX_SUMMARY_CHARS = 200


class HandoffResult(Record):
    """`action` is created, updated or unchanged. `resume` is a prompt for the next conversation."""

    path: str
    daily: str
    action: str
    resume: str
    id: str
    redacted: list[str]
    warnings: list[str]

    path_fields = ("path", "daily")


class _HandoffRequest(Record):
    title: str
    project: str
    branch: str
    day: str
    is_backdated: bool
    sections: dict[str, str]


def write_handoff(
    vault: Vault, text: str, *, title: str, project: str = "", branch: str = "", date: str = ""
) -> HandoffResult:
    """Write the session log `title` from the sections of `text`, and list it in the daily log.

    The same `title`, `project`, `branch` and day identify the same log: the sections in `text`
    replace the earlier ones, and the others stay. `date` selects an earlier day.
    """
    if not title.strip() or len(title) > names.MAX_TITLE_CHARS:
        raise UsageError(f"pass a title of 1 to {names.MAX_TITLE_CHARS} characters")
    if len(text) > _MAX_TEXT_CHARS:
        raise AwikiError(
            f"the handoff has {len(text):,} characters; shorten it to {_MAX_TEXT_CHARS:,} or fewer"
        )
    text = escape.escape_templater_tags(transcript.replace_surrogates(files.split_bom(text)[1]))
    warnings = []
    if private_spans.has_private_tag(text):
        text = content_filter.remove_filtered_spans(text)
        warnings.append(private_spans.REMOVAL_WARNING)
    sections = split_sections(text, "State")
    if not 0 < len(sections) <= _MAX_SECTIONS:
        raise AwikiError(
            f"the handoff has {len(sections)} sections; pass its text on stdin or with --file, "
            f"under 1 to {_MAX_SECTIONS} headings such as {', '.join(_SECTIONS)}"
        )
    day = dates.parse_date_argument(date) if date else dates.format_today()
    if day > dates.format_today():
        raise UsageError(f"{day} is in the future; omit --date to use today")
    title, project, branch = map(_sanitize_label, (title, project, branch))
    request = _HandoffRequest(title, project, branch, day, bool(date), sections)
    result = retry_on_conflict(lambda: _write_log(vault, request))
    return result.copy_with(warnings=[*warnings, *result.warnings, *_verify_links(vault, result)])


def _sanitize_label(text: str) -> str:
    """Return `text` as a one-line property value without links or Templater tags."""
    return escape.escape_templater_tags(transcript.escape_property_links(" ".join(text.split())))


def _write_log(vault: Vault, request: _HandoffRequest) -> HandoffResult:
    with Transaction(vault, "handoff") as transaction:
        sections = {
            transaction.redact_secrets(name): transaction.redact_secrets(text)
            for name, text in request.sections.items()
        }
        request = request.copy_with(
            title=transaction.redact_secrets(request.title),
            project=transaction.redact_secrets(request.project),
        )
        daily_path = daily_log.get_daily_log_path(vault, request.day)
        existing_path = _find_log(vault, request)
        if existing_path:
            note = Note(existing_path, transaction.read_text(existing_path))
        else:
            name = f"{request.day}-{names.make_slug(request.title)}"
            path = placement.PathAllocator(vault).allocate_path(
                placement.get_output_directory(vault, SESSION_LOG_DIRECTORY), name
            )
            note = _build_empty_log(vault, path, request)
        pairs = note.get_property_text(_SECTION_HASHES_PROPERTY).split()
        checksums = dict(pair.partition("-")[::2] for pair in pairs)
        text, edited_headings = merge_sections(note, sections, checksums)
        properties: dict[str, object] = {
            _SECTION_HASHES_PROPERTY: " ".join(map("-".join, checksums.items()))
        }
        if request.branch:
            properties["branch"] = request.branch
        if note.get_property_text("status") == staleness.CLOSED and not request.is_backdated:
            properties["status"] = None
        if text != note.text and not request.is_backdated:
            # Among the logs of one day, the session-start hook offers the one that ended last.
            properties["ended"] = dates.format_utc_milliseconds(time.time())
        transaction.write_file(
            note.path, editor.update_properties(Note(note.path, text), properties)
        )
        link_to_daily_log(transaction, note.path, request.day)
        transaction.append_log(note.path)
        note = Note(note.path, transaction.read_text(note.path))
    warnings = [
        f"{name} was edited by hand; the new text was appended to it" for name in edited_headings
    ]
    headings = [normalize_heading(heading.text) for heading in note.headings]
    if missing := [name for name in _SECTIONS if not any(name.lower() in h for h in headings)]:
        warnings.append(f"the log has no text under {', '.join(missing)}; run it again to add that")
    action = "created" if not existing_path else "updated" if transaction.id else "unchanged"
    resume = _render_resume_prompt(note.path, request)
    return HandoffResult(
        note.path, daily_path, action, resume, transaction.id, transaction.redacted_kinds, warnings
    )


class CloseResult(Record):
    """`closed` lists the handoffs that were open. `id` is for undo."""

    closed: list[str]
    id: str

    path_fields = ("closed",)


def close_handoffs(vault: Vault, *, project: str = "", branch: str = "") -> CloseResult:
    """Close the handoffs of `project` that are for `branch` or for no branch. The logs stay."""
    live_filter = standing_pages.require_live(catalog.PageFilter())
    filters.add_author_filter(live_filter, vault)
    project, branch = _sanitize_label(project), _sanitize_label(branch)

    def close_pages() -> CloseResult:
        with Transaction(vault, "handoff") as transaction:
            handoffs = database.query_index(
                vault,
                lambda db: standing_pages.list_open_handoffs(db, live_filter, project),
            )
            paths = [p.path for p in handoffs if standing_pages.get_branch(p) in ("", branch)]
            for path in paths:
                page_flags.set_page_properties(transaction, path, status=staleness.CLOSED)
                transaction.append_log(path)
        return CloseResult(paths, transaction.id)

    return retry_on_conflict(close_pages)


def list_session_logs(vault: Vault) -> list[catalog.Page]:
    """Return the session logs in `vault`, wherever users have moved them, sorted by path."""
    directory = vault.get_managed_path(f"{SESSION_LOG_DIRECTORY}/")
    directory_filter = (
        catalog.PageFilter().require_values("kind", [layout.NOTE]).require_directories([directory])
    )
    type_filter = (
        catalog.PageFilter()
        .require_values("kind", [layout.NOTE])
        .require_values("type", [_PAGE_TYPE])
    )
    in_directory, with_type = database.query_index(
        vault,
        lambda db: (catalog.list_pages(db, directory_filter), catalog.list_pages(db, type_filter)),
    )
    # The directory filter ignores case, and a user's own notes may have the same type.
    pages = {page.path: page for page in in_directory if page.path.startswith(directory)}
    pages |= {page.path: page for page in with_type if _SECTION_HASHES_PROPERTY in page.properties}
    return [pages[path] for path in sorted(pages)]


def _find_log(vault: Vault, request: _HandoffRequest) -> str:
    """Return the caller's log with the day, project, branch and title of `request`, or ""."""
    expected = (request.day, names.normalize_name(request.project), names.make_slug(request.title))
    for page in list_session_logs(vault):
        if not authorship.is_own_page(vault, page.properties):
            continue
        if (
            page.created,
            names.normalize_name(page.project),
            page.properties.get("subject"),
        ) == expected and standing_pages.select_last_handoff([page], request.branch):
            return page.path
    return ""


def _build_empty_log(vault: Vault, path: str, request: _HandoffRequest) -> Note:
    if layout.Layout(vault).classify_path(vault.get_relative_path(path)) != layout.NOTE:
        raise AwikiError(
            f"{SESSION_LOG_DIRECTORY} is private or excluded, "
            "so no agent could read a handoff there"
        )
    title = f"Handoff {request.day}: {request.title}"
    properties = {
        "title": title,
        "type": _PAGE_TYPE,
        "project": request.project,
        "branch": request.branch,
        "subject": names.make_slug(request.title),
        "created": request.day,
        "updated": request.day,
    }
    return Note(path, frontmatter.compose_note(properties, f"# {escape.escape_inline_text(title)}"))


def has_daily_entry(page: catalog.Page) -> bool:
    """Return whether the log `page` ever had a daily log entry, even if a user has deleted it."""
    return _ENTRY_HASH_PROPERTY in page.properties


def link_to_daily_log(transaction: Transaction, path: str, day: str) -> None:
    """Link the session log at `path` and the daily log for `day` to each other.

    An entry that a user has edited is not replaced.
    """
    vault = transaction.vault
    daily_path = daily_log.get_daily_log_path(vault, day)
    resolver = linker.build_resolver(vault)
    resolver.add_path(path)
    resolver.add_path(daily_path)
    note = Note(path, transaction.read_text(path))
    entry = transaction.redact_secrets(_render_daily_entry(vault, note))
    has_daily_log = transaction.read_bytes(daily_path) is not None
    daily_note = Note(daily_path, transaction.read_text(daily_path) if has_daily_log else "")
    lines = daily_note.text.split("\n")
    checksums = list(map(compute_checksum, lines))
    if (old_checksum := note.get_property_text(_ENTRY_HASH_PROPERTY)) in checksums:
        index = checksums.index(old_checksum)
        lines[index] = entry + "\r" * lines[index].endswith("\r")
        transaction.write_file(daily_path, "\n".join(lines))
    elif not linker.find_link_text(daily_note, resolver, path):
        daily_log.append_entry(transaction, daily_path, day, entry)
    if not linker.find_link_text(note, resolver, daily_path):
        offset = note.title_heading.end if note.title_heading else note.body_start
        day_line = f"Day: {transcript.format_full_link(vault, daily_path, day)}"
        prefix = editor.append_block(Note(path, note.text[:offset]), day_line)
        note = Note(path, prefix + note.text[offset:])
    new_checksum = compute_checksum(entry)
    transaction.write_file(
        path, editor.update_properties(note, {_ENTRY_HASH_PROPERTY: new_checksum})
    )


def _render_daily_entry(vault: Vault, log: Note) -> str:
    """Return a list item with a link to `log`, its project, and the first sentence of its state."""
    title = re.sub(r"^Handoff [\d-]+: ", "", log.title)
    project = log.get_property_text("project")
    entry = f"- {transcript.format_full_link(vault, log.path, title)}" + (
        project and f" ({escape.escape_line(project)})"
    )
    for heading in log.headings:
        if heading.level > 1 and "state" in normalize_heading(heading.text).split():
            state = log.text[heading.end : log.find_section_end(heading)].strip()
            if "\nAs of " in state:
                state = state.rpartition("\nAs of ")[2].partition("\n")[2].strip()
            sentence = re.split(rf"{SENTENCE_END_PATTERN}|\n(?=\s*[-*+`\n])", state.lstrip("-*+ "))[
                0
            ]
            summary = transcript.truncate_text(sentence, _MAX_SUMMARY_CHARS)
            return f"{entry}: {escape.escape_line(summary)}"
    return entry


def _render_resume_prompt(path: str, request: _HandoffRequest) -> str:
    subject = f'"{request.title}"' + (request.project and f" in {request.project}")
    return templates.render_template(
        "handoff/resume.txt", work=subject, path=shlex.quote(path)
    ).strip()


def _verify_links(vault: Vault, result: HandoffResult) -> list[str]:
    """Read both notes of `result` back from disk, and return a warning for each missing link."""
    resolver = linker.build_resolver(vault)
    warnings = []
    for path, target in ((result.path, result.daily), (result.daily, result.path)):
        note, _, read_error = entries.load_note(vault.root, path)
        if read_error:
            raise AwikiError(f"cannot read {path} back ({read_error}); the handoff may be lost")
        if not linker.find_link_text(note, resolver, target):
            warnings.append(f"{path} has no working link to {target}; add one")
    return warnings

"""The janitor: completes the daily logs, applies safe lint fixes, and reports what remains."""

import os
import re
from collections.abc import Sequence

from awiki.conversations import daily_log, session_log, transcript
from awiki.core import dates, templates
from awiki.core.record import Record
from awiki.curation import chronicle_archive, distillation, proposals
from awiki.curation.jobs import model_input
from awiki.curation.jobs.model_client import ModelClient
from awiki.curation.llm import json_schema
from awiki.index import entries
from awiki.index.catalog import Page
from awiki.maintenance.lint import runner
from awiki.maintenance.lint.finding import INFO, Finding
from awiki.markdown import escape, names
from awiki.markdown.note import Note
from awiki.pages import editor, page_flags, page_schema
from awiki.vault.log_paths import PRIVATE_PLACEHOLDER
from awiki.vault.scan_scope import ScanScope
from awiki.vault.transaction import Transaction, retry_on_conflict
from awiki.vault.vault import Vault

# Set on a source once a daily log lists it, so that a line that a user removed is not added again.
_DAILY_LOG_PROPERTY = "daily_log"
_MAX_REPORTED_FINDINGS = 20


class ReviewedSource(Record):
    """A recent source. `logs` lists the session logs of the same project and day."""

    path: str
    kind: str
    project: str
    date: str
    distilled: bool
    logs: list[str]

    path_fields = ("path", "logs")


class JanitorResult(Record):
    """The result of a janitor run. `fixed`, `left` and `suggestions` are lines of Markdown.

    `report` is the path of the report if this run added to it, else "". `instructions` is the
    prompt for an agent, and is set in a dry run only.
    """

    reviewed: list[ReviewedSource]
    logs: list[str]
    fixed: list[str]
    left: list[str]
    suggestions: list[str]
    report: str
    instructions: str

    path_fields = ("logs", "report")


def run_janitor(
    vault: Vault,
    since: str = "24h",
    *,
    fixed: Sequence[str] = (),
    left: Sequence[str] = (),
    suggestions: Sequence[str] = (),
    dry_run: bool = False,
    background: bool = False,
) -> JanitorResult:
    """Review the sources `since` a date or age, fix awiki's own notes, and report new items.

    `fixed`, `left` and `suggestions` are additional report lines from an agent or a model.
    """
    sources, logs = _list_recent_activity(vault, since)
    reviewed = [_match_session_logs(source, logs) for source in sources]
    fix_lines = retry_on_conflict(
        lambda: _complete_daily_logs(
            Transaction(vault, "janitor", dry_run=dry_run, background=background), reviewed, logs
        )
    )
    fixed_findings, open_findings = _lint_managed_directories(vault, dry_run)
    fix_lines += [
        f"Fixed the {finding.code.lower()} in {_format_location(finding)}"
        for finding in fixed_findings
    ]
    if not dry_run:
        fix_lines += [
            f"Archived {escape.format_code_span(path)}"
            for path in chronicle_archive.archive_chronicle(vault)
        ]
    result = JanitorResult(
        reviewed=reviewed,
        logs=[log.path for log in logs],
        fixed=[*_escape_lines(fixed), *fix_lines],
        left=[*_escape_lines(left), *_list_open_items(vault, reviewed, open_findings)],
        suggestions=_escape_lines(suggestions),
        report="",
        instructions=page_schema.load_prompt(vault, "janitor") if dry_run and reviewed else "",
    )
    if dry_run:
        return result
    report_path = retry_on_conflict(lambda: write_report(vault, result, background))
    return result.copy_with(report=report_path)


def format_review_input(vault: Vault, since: str) -> str:
    """Return the logs and conversations `since` a date or age, or "" without a conversation."""
    sources, logs = _list_recent_activity(vault, since)
    if not sources:
        return ""

    def join_notes(paths: list[str]) -> str:
        return "\n\n".join(
            f"# {path}\n{entries.load_note(vault.root, path)[0].body}" for path in paths
        )

    return (
        f"## Logs\n\n{join_notes([log.path for log in logs])}\n\n"
        f"## Conversations\n\n{join_notes([source.path for source in sources])}"
    )


def _list_recent_activity(
    vault: Vault, since: str
) -> tuple[list[distillation.CurationSource], list[Page]]:
    """Return the conversations and chronicle days, and the session logs, `since` a date or age."""
    min_day = dates.parse_date_argument(since)
    with ScanScope(vault):
        sources = distillation.list_all_sources(vault, since)
        logs = session_log.list_session_logs(vault)
    return (
        [source for source in sources if source.kind != distillation.THREAD],
        [log for log in logs if log.updated >= min_day],
    )


def _match_session_logs(source: distillation.CurationSource, logs: list[Page]) -> ReviewedSource:
    log_paths = [
        log.path
        for log in logs
        if log.created == source.date
        and names.normalize_name(source.project) in ("", names.normalize_name(log.project))
    ]
    is_distilled = source.done == source.lines
    return ReviewedSource(
        source.path, source.kind, source.project, source.date, is_distilled, log_paths
    )


def _complete_daily_logs(
    transaction: Transaction, reviewed: list[ReviewedSource], logs: list[Page]
) -> list[str]:
    """Add to the daily logs each unlisted session log, and each source without a session log.

    Enters and commits `transaction`. Returns one report line per addition.
    """
    vault, fix_lines = transaction.vault, []
    with transaction:
        for log in logs:
            if log.created and not log.problem and not session_log.has_daily_entry(log):
                session_log.link_to_daily_log(transaction, log.path, log.created)
                fix_lines.append(
                    f"Listed {escape.format_code_span(log.path)} in the log of {log.created}"
                )
        for source in (source for source in reversed(reviewed) if not source.logs):
            note = Note(source.path, transaction.read_text(source.path))
            if note.get_property_text(_DAILY_LOG_PROPERTY) != source.date:
                label = _format_public_label(note)
                line = f"- {transcript.format_full_link(vault, source.path, label)}"
                line += source.project and f" ({escape.escape_line(source.project)})"
                daily_log.append_entry(
                    transaction, daily_log.get_daily_log_path(vault, source.date), source.date, line
                )
                page_flags.set_page_properties(
                    transaction, source.path, **{_DAILY_LOG_PROPERTY: source.date}
                )
                fix_lines.append(
                    f"Listed {escape.format_code_span(source.path)} in the log of {source.date}"
                )
        transaction.append_log(f"{len(fix_lines)} added to the daily logs")
    return fix_lines


def _format_public_label(source: Note) -> str:
    """Return a link label for `source` without its title, which is private unlike a daily log."""
    agent, ended_at = (
        source.get_property_text("agent"),
        dates.parse_iso_time(source.get_property_text("ended")),
    )
    suffix = f", until {dates.format_local(dates.TIME_OF_DAY, ended_at)}" if ended_at else ""
    return f"A conversation with {agent}{suffix}" if agent else "The chronicle"


def _lint_managed_directories(vault: Vault, dry_run: bool) -> tuple[list[Finding], list[Finding]]:
    """Lint and fix the topic and log directories. Return the fixed and the remaining findings."""
    # Conversation pages are excluded: their file names are private, and the report is not.
    directories = [
        vault.resolve_path(vault.get_managed_path(name))
        for name in (
            *vault.get_setting("topics"),
            session_log.SESSION_LOG_DIRECTORY,
            daily_log.DAILY_LOG_DIRECTORY,
        )
        if name != vault.get_setting("conversations.topic")
    ]
    directories = list(filter(os.path.isdir, directories))
    if not directories:
        return [], []
    lint_result = runner.lint_vault(vault, directories, fix=not dry_run, dry_run=dry_run)

    def is_reportable(finding: Finding) -> bool:
        return finding.severity != INFO and finding.path != PRIVATE_PLACEHOLDER

    fixed = list(filter(is_reportable, lint_result.fixed))
    findings = filter(is_reportable, lint_result.findings)
    return fixed, [finding for finding in findings if finding not in fixed]


def _list_open_items(
    vault: Vault, reviewed: list[ReviewedSource], findings: list[Finding]
) -> list[str]:
    lines = [
        f"{_format_location(finding)}: {escape.escape_line(finding.message)}"
        for finding in findings[:_MAX_REPORTED_FINDINGS]
    ]
    if len(findings) > _MAX_REPORTED_FINDINGS:
        lines.append(f"{len(findings) - _MAX_REPORTED_FINDINGS} more findings; see `awiki lint`")
    # The next two lines have no counts, because a later run on the same day would contradict them.
    if not all(source.distilled for source in reviewed):
        lines.append("Recent conversations are not yet distilled; see `awiki curate`")
    if proposals.list_proposal_ids(vault):
        lines.append("Changes are proposed to your pages; see `awiki curate --review`")
    return lines


def _format_location(finding: Finding) -> str:
    """Return the path and target of `finding`. A line number would defeat report deduplication."""
    return escape.format_code_span(finding.path) + (
        finding.target and f", {escape.format_code_span(finding.target[:200])}"
    )


def _escape_lines(texts: Sequence[str]) -> list[str]:
    """Escape each of `texts` as one line of Markdown, and omit empty results."""
    texts = [texts] if isinstance(texts, str) else texts
    return [line for text in texts if (line := escape.escape_line(text))]


_REPORT_DIRECTORY = "Janitor Reports"
# An open item is reported again once it is in none of this many latest reports.
_DEDUPLICATION_REPORT_COUNT = 7
_LIST_ITEM = re.compile(r"(?m)^- (?:\[.\] )?(.*?)\r?$")


def write_report(vault: Vault, result: JanitorResult, background: bool) -> str:
    """Append the new items of `result` to today's report. Return its path, or "" if none is new.

    Existing lines are never removed or repeated.
    """
    today = dates.format_today()
    path = vault.get_managed_path(f"{_REPORT_DIRECTORY}/{today}.md")
    with Transaction(vault, "janitor", background=background) as transaction:
        is_new = transaction.read_bytes(path) is None
        initial_text = templates.render_template("curation/janitor-report.md", day=today)
        note = Note(path, initial_text if is_new else transaction.read_text(path))
        todays_items, recent_items = set(_LIST_ITEM.findall(note.text)), _read_recent_items(vault)

        def filter_new_items(items: list[str], reported_items: set[str]) -> list[str]:
            unique_items = dict.fromkeys(map(transaction.redact_secrets, items))
            return [item for item in unique_items if item not in reported_items]

        fixed = filter_new_items(result.fixed, todays_items)
        open_items = filter_new_items(result.left, recent_items)
        suggestions = filter_new_items(result.suggestions, recent_items)
        if not (fixed or open_items or suggestions):
            return ""
        reviewed_paths = [*(source.path for source in result.reviewed), *result.logs]
        reviewed = [*map(escape.format_code_span, reviewed_paths), "awiki's own pages, by lint"]
        for heading, bullet, items in (
            ("Left for a person", "- [ ]", open_items),
            ("Suggestions", "- [ ]", suggestions),
            ("Fixed", "-", fixed),
            ("Reviewed", "-", filter_new_items(reviewed, todays_items)),
        ):
            if text := "\n".join(f"{bullet} {item}" for item in items):
                note = Note(path, editor.write_section(note, heading, text, replace=False))
        transaction.write_file(path, note.text)
        transaction.append_log(path)
    return path


def _read_recent_items(vault: Vault) -> set[str]:
    """Return the list items of the latest `_DEDUPLICATION_REPORT_COUNT` reports."""
    directory = vault.get_managed_path(_REPORT_DIRECTORY)
    absolute_path = vault.resolve_path(directory)
    file_names = os.listdir(absolute_path) if os.path.isdir(absolute_path) else []
    report_names = sorted(name for name in file_names if name[:1].isdecimal())
    return {
        item
        for name in report_names[-_DEDUPLICATION_REPORT_COUNT:]
        for item in _LIST_ITEM.findall(entries.load_note(vault.root, f"{directory}/{name}")[0].text)
    }


_REVIEW_SCHEMA = json_schema.build_object_schema(
    gaps=json_schema.build_array_schema(json_schema.STRING_SCHEMA, 10),
    suggestions=json_schema.build_array_schema(json_schema.STRING_SCHEMA, 5),
)


def run_janitor_job(vault: Vault, subject: str, model: ModelClient) -> str:
    """Have the model review the period `subject`, such as `24h`, for gaps in the logs.

    The model's output goes into the report only, and changes no page.
    """
    text = format_review_input(vault, subject)
    if not text:
        raise model_input.JobSkippedError("there is no recent conversation to review")
    reply = model.request_cumulative_reply(
        "janitor", _REVIEW_SCHEMA, "Logs and conversations", text
    )
    result = run_janitor(
        vault, subject, left=reply["gaps"], suggestions=reply["suggestions"], background=True
    )
    return f"wrote {result.report}" if result.report else "nothing to report"

"""The daily log: a note in `Daily Logs/`, or the user's daily note if `daily_notes` is set."""

import posixpath
import re
from datetime import datetime, timedelta

from awiki.core import files
from awiki.core.errors import AwikiError
from awiki.index import catalog, database
from awiki.markdown import frontmatter, names
from awiki.markdown.note import Note
from awiki.pages import editor, placement
from awiki.vault.transaction import Transaction
from awiki.vault.vault import Vault

# Group 1 is literal text in square brackets.
_MOMENT_TOKEN = re.compile(
    r"\[([^\[\]]*)\]|YYYY|YY|GGGG|gggg|Q|MM?M?M?|Do|DD?D?D?|dd?d?d?|E|WW?|ww?|HH?|hh?|mm?|ss?|[Aa]"
)


def format_moment(timestamp: datetime, pattern: str) -> str:
    """Return `timestamp` formatted with the Moment.js `pattern`."""
    values = _compute_token_values(timestamp)
    return _MOMENT_TOKEN.sub(lambda token: values.get(token[0], token[1]), pattern)


def _compute_token_values(timestamp: datetime) -> dict[str, str]:
    weekday, day = timestamp.isoweekday() % 7, timestamp.day
    # In Moment's English locale, weeks start on Sunday and week 1 contains January 1.
    saturday = timestamp + timedelta(days=6 - weekday)
    # Doubling one of these tokens pads its number to two digits.
    numbers = {
        "M": timestamp.month,
        "D": day,
        "W": timestamp.isocalendar().week,
        "w": (saturday.timetuple().tm_yday - 1) // 7 + 1,
        "H": timestamp.hour,
        "h": timestamp.hour % 12 or 12,
        "m": timestamp.minute,
        "s": timestamp.second,
    }
    ordinal_suffix = {1: "st", 2: "nd", 3: "rd"}.get(day % 10 * (day // 10 != 1), "th")
    strftime_codes = {"YYYY": "Y", "YY": "y", "GGGG": "G", "MMMM": "B", "MMM": "b", "DDDD": "j"}
    strftime_codes |= {"dddd": "A", "ddd": "a", "d": "w", "E": "u", "A": "p"}
    return {
        **{token: str(number) for token, number in numbers.items()},
        **{token * 2: f"{number:02}" for token, number in numbers.items()},
        **{token: timestamp.strftime(f"%{code}") for token, code in strftime_codes.items()},
        "gggg": str(saturday.year),
        "Q": str((timestamp.month + 2) // 3),
        "Do": f"{day}{ordinal_suffix}",
        "DDD": str(timestamp.timetuple().tm_yday),
        "dd": timestamp.strftime("%a")[:2],
        "a": timestamp.strftime("%p").lower(),
    }


DAILY_LOG_DIRECTORY = "Daily Logs"
_PAGE_TYPE = "daily-log"
_SECTION_HEADING = "Agent sessions"
# A variable in an Obsidian template. Group 2 is its optional Moment.js pattern.
_TEMPLATE_VARIABLE = re.compile(r"(?i)\{\{\s*(title|date|time)\s*(?::([^{}]*))?\}\}")


def _uses_daily_notes(vault: Vault) -> bool:
    """Return the `daily_notes` setting, or False for a token whose topics exclude those notes."""
    return bool(vault.get_setting("daily_notes")) and not vault.policy.topic_scope


def get_daily_log_path(vault: Vault, day: str) -> str:
    """Return the path of the daily log for the ISO date `day`, wherever a user has moved it."""
    if not _uses_daily_notes(vault):
        page_filter = (
            catalog.PageFilter()
            .require_labels(None, None, _PAGE_TYPE)
            .require_name(_format_title(day))
        )
        paths = [
            page.path
            for page in database.query_index(vault, lambda db: catalog.list_pages(db, page_filter))
        ]
        # A sync service's conflict copy has a longer path than the original.
        directory = placement.get_output_directory(vault, DAILY_LOG_DIRECTORY)
        return min(paths, key=len, default=f"{directory}/{day}.md")
    config = vault.get_obsidian_settings("daily-notes")
    name = _format_day(day, str(config.get("format") or "").strip() or "YYYY-MM-DD")
    path = vault.get_relative_path(
        f"{str(config.get('folder') or '').strip()}/{name}.md".lstrip("/")
    )
    if "/." in f"/{path}":
        raise AwikiError(
            f"the daily note {path} would be hidden; change the daily notes' location in Obsidian"
        )
    return path


def append_entry(transaction: Transaction, path: str, day: str, line: str) -> None:
    """Append `line` to the sessions section of the log for `day` at `path`, creating either."""
    is_new = transaction.read_bytes(path) is None
    text = _render_new_log(transaction.vault, path, day) if is_new else transaction.read_text(path)
    note = Note(path, text)
    if any(heading.text == _SECTION_HEADING for heading in note.headings):
        transaction.write_file(
            path, editor.write_section(note, _SECTION_HEADING, line, replace=False)
        )
    else:
        transaction.write_file(path, editor.append_block(note, f"## {_SECTION_HEADING}\n\n{line}"))


def _format_title(day: str) -> str:
    return f"Daily log {day}"


def _format_day(day: str, pattern: str) -> str:
    """Return the ISO date `day`, at the current time of day, in the Moment.js `pattern`."""
    timestamp = datetime.combine(datetime.fromisoformat(day), datetime.now().time())
    return format_moment(timestamp, pattern)


def _render_new_log(vault: Vault, path: str, day: str) -> str:
    """Return the initial text for `path`. A daily note gets the user's template, as in Obsidian."""
    if not _uses_daily_notes(vault):
        properties = {"title": _format_title(day), "type": _PAGE_TYPE, "created": day}
        return frontmatter.compose_note(properties, f"# {_format_title(day)}")
    template_path = (
        str(vault.get_obsidian_settings("daily-notes").get("template") or "").strip().strip("/")
    )
    template = template_path and files.read_text(
        vault.resolve_path(f"{names.strip_md_suffix(template_path)}.md")
    )

    def expand_variable(match: re.Match[str]) -> str:
        if match[2] or match[1].lower() == "time":
            return _format_day(day, (match[2] or "HH:mm").strip())
        return posixpath.basename(names.strip_md_suffix(path))

    return _TEMPLATE_VARIABLE.sub(expand_variable, template or "")

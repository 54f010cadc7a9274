"""The Jinja environment of `templates/viewer/`, in which every value is escaped."""

import zlib
from collections import Counter
from datetime import date, datetime
from functools import cache
from http import HTTPStatus
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from awiki.core import app_directories
from awiki.core.errors import AwikiError
from awiki.server.viewer import urls
from awiki.server.viewer.context import ViewResponse

# The stylesheet has a class `color-N` for each N below this, and `color-none`.
_COLOR_COUNT = 10
_COLORED_TYPES = (
    *("decision", "gotcha", "how-to", "rule", "handoff"),
    *("concept", "reference", "runbook", "pattern", "source"),
)
_DAYS_SHOWN_AS_AGE = 14


def get_color_class(page_type: str) -> str:
    """Return the CSS class that colors `page_type`. It is the same on every screen."""
    if (page_type := page_type.lower()) in ("", "note"):
        return "color-none"
    if page_type in _COLORED_TYPES:
        return f"color-{_COLORED_TYPES.index(page_type)}"
    return f"color-{zlib.crc32(page_type.encode(errors='replace')) % _COLOR_COUNT}"


def assign_color_classes(groups: list[str]) -> dict[str, str]:
    """Return a CSS class for each value in `groups`. No two share one while colors are free."""
    classes = {name: get_color_class(name) for name in groups if name in ("note", *_COLORED_TYPES)}
    for name, _ in Counter(groups).most_common():
        choices = [get_color_class(name), *(f"color-{index}" for index in range(_COLOR_COUNT))]
        free_classes = (choice for choice in choices if choice not in classes.values())
        classes.setdefault(name, next(free_classes, "color-none"))
    return classes


def format_age(value: str | float) -> str:
    """Format the ISO date or time, or the timestamp, `value`. Other text is returned unchanged."""
    try:
        parse = datetime.fromisoformat if isinstance(value, str) else datetime.fromtimestamp
        moment = parse(value).astimezone()  # type: ignore[arg-type]
    except ValueError, OverflowError, OSError:
        return str(value)
    day_count = (date.today() - moment.date()).days
    time_text = "" if isinstance(value, str) and ":" not in value else f", {moment:%H:%M}"
    if day_count in (0, 1):
        return ("today", "yesterday")[day_count] + time_text
    if 0 < day_count < _DAYS_SHOWN_AS_AGE:
        return f"{day_count} days ago"
    return f"{moment.day} {moment:%b %Y}"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_message(text: str) -> Markup:
    """Return awiki's message `text` as a sentence in HTML, with its `commands` as code."""
    segments = (text[:1].upper() + text[1:] if text.partition(" ")[0].isalpha() else text).split(
        "`"
    )
    return Markup().join(
        Markup("<code>{}</code>").format(segment) if index % 2 else escape(segment)
        for index, segment in enumerate(segments)
    )


@cache
def _build_static_url(name: str) -> str:
    content = Path(
        app_directories.get_bundled_path("templates", "viewer/static", name)
    ).read_bytes()
    return f"/static/{name}?v={zlib.crc32(content):08x}"


@cache
def _create_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(app_directories.get_bundled_path("templates", "viewer")),
        autoescape=True,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        page_url=urls.build_page_url,
        file_url=urls.build_file_url,
        url=urls.build_url,
        static_url=_build_static_url,
    )
    environment.filters.update(
        local_url=urls.sanitize_local_url,
        age=format_age,
        color=get_color_class,
        counted=format_count,
        message=format_message,
    )
    return environment


def render_template(name: str, /, **variables: object) -> str:
    return _create_environment().get_template(f"{name}.html").render(variables)


def render_error(error: AwikiError, status: int, **variables: object) -> ViewResponse:
    """Return the error page for `error` with the HTTP `status`."""
    html = render_template(
        "error", error=error, status=int(status), phrase=HTTPStatus(status).phrase, **variables
    )
    return ViewResponse(int(status), html, {})

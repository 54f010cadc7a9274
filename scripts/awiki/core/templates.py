"""Renders the files under `templates/`."""

import re

from awiki.core import app_directories


def render_template(name: str, /, **values: object) -> str:
    """Return the template `name` with each `${key}` replaced by `values[key]`, in one pass."""
    with open(app_directories.get_bundled_path("templates", name), encoding="utf-8") as file:
        return re.sub(r"\$\{(\w+)\}", lambda match: str(values[match[1]]), file.read())

"""Obsidian's configuration files in a vault. Any file or key may be absent."""

import os

from awiki.core.errors import FormatError
from awiki.vault import settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def find_config_directory(root: str) -> str:
    """Return Obsidian's config directory in `root`: `.obsidian`, unless the user renamed it."""
    default_path = os.path.join(root, ".obsidian")
    if os.path.isdir(default_path):
        return default_path
    hidden_names = sorted(name for name in os.listdir(root) if name[0] == ".")
    paths = (os.path.join(root, name) for name in hidden_names)
    return next((path for path in paths if os.path.isfile(f"{path}/app.json")), default_path)


def load_config(config_directory: str, name: str) -> dict[str, Any]:
    """Return the content of `name`.json. As in Obsidian, an unparsable file counts as empty."""
    try:
        return settings.load_settings_file(os.path.join(config_directory, f"{name}.json")) or {}
    except FormatError, OSError:
        return {}

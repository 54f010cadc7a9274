"""The settings that switch the hooks off, which a tool hook reads without opening the vault."""

import os

from awiki.vault import settings


def is_disabled_by_environment() -> bool:
    return os.environ.get("AWIKI_AUTO_CONTEXT", "").lower() in ("0", "false", "no", "off")


def is_hook_enabled(root: str, *keys: str) -> bool:
    """Return whether `AWIKI_AUTO_CONTEXT`, `auto_context` and the settings `keys` are all on.

    `root` is the vault's directory, or "" for a remote vault, which has the default settings here.
    """
    if is_disabled_by_environment():
        return False
    path = os.path.join(root, settings.WIKI_FILE)
    mapping = (settings.load_settings_file(path) if root else None) or {}
    return all(settings.get_setting(mapping, key, path) for key in ("auto_context", *keys))

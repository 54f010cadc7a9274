"""Detection of file synchronization services that replicate the vault."""

import os
from pathlib import Path

from awiki.vault.vault import Vault

# Service names by the prefix of a directory name.
_DIRECTORY_PREFIXES = {
    "Mobile Documents": "iCloud",
    "iCloud": "iCloud",
    "Dropbox": "Dropbox",
    "OneDrive": "OneDrive",
    "Google Drive": "Google Drive",
    "GoogleDrive": "Google Drive",
    "Nextcloud": "Nextcloud",
    "CloudStorage": "a cloud drive",
}
# Service names by a file that the service creates in its root directory.
_MARKER_FILES = {".stfolder": "Syncthing", ".dropbox.cache": "Dropbox", ".sync/ID": "Resilio Sync"}
_ICLOUD_DRIVE = "Library/Mobile Documents/com~apple~CloudDocs"


def detect_sync_service(vault: Vault) -> str:
    """Return the name of the service that appears to synchronize `vault`, or ""."""
    root = Path(vault.root)
    for directory in (root, *root.parents):
        services = [
            name
            for prefix, name in _DIRECTORY_PREFIXES.items()
            if directory.name.startswith(prefix)
        ]
        services += [
            name for marker, name in _MARKER_FILES.items() if os.path.exists(directory / marker)
        ]
        # iCloud's "Desktop & Documents" option symlinks these directories into its drive.
        icloud_link = directory.parent / _ICLOUD_DRIVE / directory.name
        if directory.name in ("Desktop", "Documents") and os.path.islink(icloud_link):
            services.append("iCloud")
        if services:
            return services[0]
    return "Obsidian Sync" if vault.get_obsidian_settings("core-plugins").get("sync") else ""

"""Checking whether a web page has changed since it was ingested."""

from awiki.sources import extraction, fetching, origins
from awiki.vault import archive
from awiki.vault.vault import Vault


def has_changed(vault: Vault, raw_path: str) -> bool | None:
    """Fetch the source of `raw_path` and return whether its text has changed. Writes nothing.

    Returns None if no sidecar records a URL. Raises AwikiError if the URL cannot be fetched.
    """
    metadata = archive.read_sidecar(vault, raw_path)
    if not (metadata and origins.is_http_url(metadata.source)):
        return None
    location = fetching.SourceLocation(metadata.source)
    current = extraction.load_source(location, metadata.encoding or None, redact=False)
    recorded_digest = metadata.source_sha256 or metadata.sha256
    return current.data_digest != metadata.asset_sha256 and current.digest != recorded_digest

"""Ingests into a remote vault: the client reads and fetches the sources, and sends their bytes."""

from collections.abc import Callable, Iterable
from typing import Any

from awiki.api import client
from awiki.core import files
from awiki.core.errors import AwikiError, UsageError
from awiki.sources import extraction, fetching, formats, images, ingest, outcome
from awiki.vault.registry import VaultConfig


def ingest_remotely(
    vault_config: VaultConfig,
    sources: ingest.Source | Iterable[ingest.Source],
    progress: Callable[[int, int], object] | None = None,
    **options: Any,
) -> outcome.BatchResult:
    """Run `ingest` on a server, with up to `MAX_FILE_BYTES` of `sources` in each request."""
    located_sources, skipped = ingest.resolve_sources(sources, "")
    if options.get("title") and len(located_sources) > 1:
        raise UsageError(f"--title goes with one source, not {len(located_sources)}")
    batch = outcome.BatchResult([], skipped, [])
    pending_uploads: list[fetching.Upload] = []
    pending_bytes = 0

    def send_pending_uploads() -> None:
        reply: outcome.BatchResult = client.send_request(
            vault_config, "ingest", {**options, "sources": pending_uploads}
        )
        batch.results += reply.results
        batch.warnings = reply.warnings
        pending_uploads.clear()

    for index, source in enumerate(located_sources):
        if progress:
            progress(index, len(located_sources))
        upload = (
            _create_upload(source, options.get("timeout", fetching.DEFAULT_TIMEOUT_SECONDS))
            if isinstance(source, fetching.SourceLocation)
            else source
        )
        if isinstance(upload, outcome.SourceResult):
            batch.results.append(upload)
            continue
        if pending_uploads and pending_bytes + _count_bytes(upload) > files.MAX_FILE_BYTES:
            send_pending_uploads()
            pending_bytes = 0
        pending_uploads.append(upload)
        pending_bytes += _count_bytes(upload)
    send_pending_uploads()
    return batch


def _count_bytes(upload: fetching.Upload) -> int:
    return len(upload.data) + sum(map(len, (upload.images or {}).values()))


def _create_upload(
    source: fetching.SourceLocation, timeout: float
) -> fetching.Upload | outcome.SourceResult:
    """Return `source` with the local images that it embeds, or the failure to read it."""
    try:
        fetched = fetching.fetch_source(source, timeout)
        upload = fetching.Upload(fetched.data, fetched.name, fetched.origin, called=source.source)
        if fetched.fetcher == "http":
            return upload.copy_with(
                url=fetched.address, media_type=fetched.media_type, charset=fetched.charset
            )
        if (
            b"![" in fetched.data
            and formats.detect_format(fetched.name, "", fetched.data)[0] == formats.MARKDOWN
        ):
            text = fetched.data.decode(errors="replace")
            upload.images = images.read_embedded_images(text, fetched.address, fetched.image_root)[
                0
            ]
        if (size_bytes := _count_bytes(upload)) > files.MAX_FILE_BYTES:
            raise AwikiError(
                f"the source and its images are {size_bytes} bytes, "
                f"over the limit of {files.MAX_FILE_BYTES >> 20} MB"
            )
    except (AwikiError, OSError) as error:
        return outcome.make_failed_result(extraction.sanitize_name(source.source), error)
    return upload

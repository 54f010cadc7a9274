"""Starting a sync in a background process, for hooks that must return immediately."""

import contextlib
import os

from awiki.core import files, process
from awiki.core.errors import FormatError
from awiki.hosts import hook_runs, protocol
from awiki.vault import conversation_layout, job_queue, loader, settings
from awiki.vault.registry import VaultConfig

_MAX_LOG_BYTES = 256 << 10


def parse_hook_payload(agent: str, payload: bytes) -> tuple[str, str]:
    """Return the source and the conversation's path or id from the hook `payload` of `agent`."""
    try:
        event = protocol.parse_event(payload)
    except ValueError, TypeError, AttributeError:
        raise FormatError("--hook expects the host's JSON object on stdin") from None
    source = protocol.get_sending_host(event, agent)
    hook_runs.record_run(source)
    has_transcript = os.path.isfile(event.transcript_path)
    return source, event.transcript_path if has_transcript else event.session_id


def start_background_sync(entry: VaultConfig, arguments: list[str]) -> None:
    """Start `awiki sync` with `arguments` for the vault `entry`, logging to its state directory.

    Nothing starts if `sync.enabled` is false, inside a model call, or if `entry` is a remote vault
    without `send_conversations`.
    """
    if not entry.url:
        vault = loader.open_entry(entry)
        vault_argument, state_directory = vault.root, vault.state_dir
    elif entry.send_conversations:
        vault_argument = entry.name
        state_directory = conversation_layout.get_remote_state_directory(entry.url)
    else:
        return
    if not settings.get_machine_setting("sync.enabled") or job_queue.is_inside_model_call():
        return
    log_path = os.path.join(files.create_private_directory(state_directory), "sync.log")
    if os.path.exists(log_path) and os.path.getsize(log_path) > _MAX_LOG_BYTES:
        # Windows cannot rename the log while an earlier sync is writing to it.
        with contextlib.suppress(PermissionError):
            os.replace(log_path, f"{log_path}.old")
    process.start_detached(
        ["sync", "--background", f"--vault={vault_argument}", *arguments], log_path
    )

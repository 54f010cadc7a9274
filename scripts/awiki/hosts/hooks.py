"""Installs, checks and removes awiki's hooks in a host."""

import os

from awiki.core import files
from awiki.core.errors import AwikiError
from awiki.core.record import Record
from awiki.hosts import hook_formats, hook_runs, invocation, ledger
from awiki.hosts.hook_formats import FORMATS, Hook, HookFile
from awiki.hosts.host import ACTION_CONTEXT, ACTION_SWEEP, Host

# The groups of hooks that `--only` selects. ACTION_STORE hooks belong to the sweep group.
PARTS = (ACTION_CONTEXT, ACTION_SWEEP)


class HookStatus(Record):
    """`state` is installed, missing, broken or unreadable; `problem` explains the last two."""

    agent: str
    path: str
    state: str
    parts: list[str]
    hooks: list[Hook]
    vault: str | None = None
    problem: str = ""


class HookChange(Record):
    """`action` is installed, removed or unchanged; `parts` are those installed afterwards."""

    agent: str
    path: str
    action: str
    parts: list[str]
    vault: str | None
    backup: str | None = None


def _get_part(action: str) -> str:
    return ACTION_CONTEXT if action == ACTION_CONTEXT else ACTION_SWEEP


def _list_parts(hooks: list[Hook]) -> list[str]:
    return sorted({_get_part(hook.action) for hook in hooks})


def _find_vault(hooks: list[Hook]) -> str | None:
    return next((hook.vault for hook in hooks if hook.vault), None)


def _read_hook_file(host: Host, required_bytes: bytes = b"") -> HookFile:
    """Parse the hook file of `host`. One without `required_bytes` is treated as empty."""
    if required_bytes and required_bytes not in (files.read_bytes(host.hooks_path) or b""):
        return FORMATS[host.hooks_format](host, "")
    return FORMATS[host.hooks_format](host, files.read_text(host.hooks_path) or "")


def get_dedicated_vault(host: Host) -> str | None:
    """Return the `--vault` value in the hooks of `host`, or None if they use the default vault."""
    return _find_vault(_read_hook_file(host, b"--vault").list_hooks())


def get_hook_status(host: Host) -> HookStatus:
    """Return the state of awiki's hooks in `host`. An unreadable file is reported, not raised."""
    try:
        hooks = _read_hook_file(host).list_hooks()
    except (AwikiError, OSError) as error:
        return HookStatus(host.name, host.hooks_path, "unreadable", [], [], problem=str(error))
    parts = _list_parts(hooks)
    required_paths = {path for hook in hooks for path in invocation.split_command(hook.command)[0]}
    installed_events = {(hook.event, hook.action) for hook in hooks}
    errors = [
        f"{path} is missing or not executable"
        for path in sorted(required_paths)
        if not os.access(path, os.X_OK)
    ] + [
        f"{event} has no {action} hook"
        for event, action in host.events
        if _get_part(action) in parts and (event, action) not in installed_events
    ]
    state = "broken" if errors else "installed" if hooks else "missing"
    problem = f"{', '.join(errors)}; run `awiki hook install --agent {host.name}`" if errors else ""
    return HookStatus(host.name, host.hooks_path, state, parts, hooks, _find_vault(hooks), problem)


def is_plugin_outdated(host: Host) -> bool:
    """Return whether `host` has a plugin whose code differs from what this version writes."""
    hook_file = _read_hook_file(host)
    hooks = hook_file.list_hooks()
    is_current = hook_file.render_with_hooks(hooks) == hook_file.text
    return not (is_current and hook_file.has_current_companions(hooks))


def install_hooks(
    host: Host, only: str | None = None, vault: str | None = None, *, dry_run: bool = False
) -> HookChange:
    """Install all `PARTS` in `host`, or add the part `only` to those already installed.

    Without `vault`, the hooks keep the vault that they already name.
    """
    hook_file = _read_hook_file(host)
    installed_hooks = hook_file.list_hooks()
    parts = {only, *_list_parts(installed_hooks)} if only else set(PARTS)
    vault = vault or _find_vault(installed_hooks)
    hooks = [
        hook_formats.build_hook(host, event, action, vault)
        for event, action in host.events
        if _get_part(action) in parts
    ]
    change = _write_hooks(hook_file, hooks, "installed", dry_run)
    is_new = change.action == "installed" or not hook_runs.read_marker(host.name)[1]
    if is_new and not dry_run:
        hook_runs.record_installation(host.name)
    return change


def uninstall_hooks(host: Host, only: str | None = None, *, dry_run: bool = False) -> HookChange:
    """Remove all of awiki's hooks from `host`, or those of the part `only`."""
    # A syntax error in a file that has no awiki hooks must not fail the uninstallation.
    hook_file = _read_hook_file(host, b"awiki")
    remaining_hooks = [
        hook for hook in hook_file.list_hooks() if only and _get_part(hook.action) != only
    ]
    return _write_hooks(hook_file, remaining_hooks, "removed", dry_run)


def _compute_original_text(hook_file: HookFile) -> str | None:
    """Return the text of `hook_file` without awiki's hooks, or None if no file should remain.

    If the file is unmodified since awiki wrote it, the result is the original, byte for byte.
    """
    path = hook_file.host.hooks_path
    entry = ledger.find_entry(path)
    if entry and entry.after == hook_file.text:
        return entry.before
    if not hook_file.list_hooks():
        return hook_file.text if os.path.exists(path) else None
    if text := hook_file.render_with_hooks([]):
        return text
    return None if entry and entry.before is None else hook_file.empty_text


def _write_hooks(hook_file: HookFile, hooks: list[Hook], action: str, dry_run: bool) -> HookChange:
    """Replace awiki's hooks in `hook_file` by `hooks`, and report `action` if the text changes."""
    host, path = hook_file.host, hook_file.host.hooks_path
    change = HookChange(host.name, path, action, _list_parts(hooks), _find_vault(hooks))
    text = hook_file.render_with_hooks(hooks)
    has_current_companions = hook_file.has_current_companions(hooks)
    if not (has_current_companions or dry_run):
        hook_file.write_companions(hooks)
    if text == hook_file.text:
        if not hooks and not dry_run:
            ledger.delete_entry(path)
        return change.copy_with(action="unchanged") if has_current_companions else change
    if dry_run:
        return change
    original_text = _compute_original_text(hook_file)
    change.backup = ledger.write_backup(host.name, path, hook_file.text)
    if hooks:
        entry = ledger.prepare_entry("hooks", host.name, path, os.path.dirname(path))
        files.replace_file(path, text.encode())
        ledger.save_entry(entry.copy_with(before=original_text, after=text))
    else:
        ledger.restore_file(path, original_text)
        ledger.delete_entry(path)
    return change

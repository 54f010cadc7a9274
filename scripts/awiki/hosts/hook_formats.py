"""The command lines of awiki's hooks, and the formats of the host files that list them."""

import json
import re
from typing import Any

from awiki.core import templates
from awiki.core.errors import ConflictError
from awiki.core.record import Record
from awiki.hosts import hermes_plugin, invocation, settings_file
from awiki.hosts.host import ACTION_CONTEXT, ACTION_STORE, ACTION_SWEEP, Host
from awiki.markdown import yaml_edit


class Hook(Record):
    """On the host's `event`, `command` performs `action` in `vault` (None: the default vault)."""

    event: str
    action: str
    command: list[str]
    vault: str | None


def _build_arguments(host: Host, action: str, vault: str | None) -> list[str]:
    format_option = ["--output-format", "plain"] if host.hooks_format == "plugin" else []
    arguments = {
        ACTION_CONTEXT: ["context", "--agent", host.name, *format_option],
        # A vault that is dedicated to one host must not receive other hosts' conversations.
        ACTION_SWEEP: ["sync", "--detach", *(["--source", host.name] if vault else [])],
        ACTION_STORE: ["sync", "--detach", "--hook", host.name],
    }[action]
    return [*arguments, "--vault", vault] if vault else arguments


def build_hook(host: Host, event: str, action: str, vault: str | None) -> Hook:
    return Hook(
        event,
        action,
        [*invocation.get_awiki_command(), *_build_arguments(host, action, vault)],
        vault,
    )


def parse_hook(host: Host, event: str, command: list[str]) -> Hook | None:
    """Return the hook for `command` if an awiki at any installation path wrote it, else None."""
    _, arguments = invocation.split_command(command)
    vault = arguments[-1] if arguments[-2:-1] == ["--vault"] else None
    for action in (ACTION_CONTEXT, ACTION_SWEEP, ACTION_STORE):
        if arguments == _build_arguments(host, action, vault):
            return Hook(event, action, command, vault)
    return None


# `awiki context` times itself out after a second; the remainder allows for a cold disk cache.
_CONTEXT_TIMEOUT_SECONDS = 10


class HookFile:
    """The content `text` of the hook file of `host`."""

    # What an existing file is reduced to when no setting remains in it. None deletes the file.
    empty_text: str | None = "{}\n"

    def __init__(self, host: Host, text: str) -> None:
        self.host = host
        self.text = text

    def list_hooks(self) -> list[Hook]:
        """Return the hooks that awiki wrote."""
        raise NotImplementedError

    def render_with_hooks(self, hooks: list[Hook]) -> str:
        """Return the text with awiki's hooks replaced by `hooks`, or "" if nothing remains."""
        raise NotImplementedError

    def has_current_companions(self, hooks: list[Hook]) -> bool:
        """Return whether the other files that `hooks` need exist, and no others do."""
        return True

    def write_companions(self, hooks: list[Hook]) -> None:
        """Write the other files that `hooks` need, and delete those that they do not."""


class FlatHookFile(HookFile):
    """`{"hooks": {EVENT: [{"command": LINE}]}}`.

    An entry is an item of an event's list, and a handler is a mapping with a command. In this
    format each entry is one handler.
    """

    timeout_units_per_second = 1

    def __init__(self, host: Host, text: str) -> None:
        super().__init__(host, text)
        self.settings = self._load_settings()
        self.entries_by_event: dict[str, Any] = self.settings.get("hooks") or {}
        if not isinstance(self.entries_by_event, dict) or not all(
            isinstance(self.entries_by_event.get(event) or [], list) for event, _ in host.events
        ):
            raise settings_file.build_format_error(
                host.hooks_path, '"hooks" must map each event to a list'
            )

    def _load_settings(self) -> dict[str, Any]:
        return settings_file.load_json(self.text, self.host.hooks_path)

    def _list_handlers(self, entry: Any) -> list[Any]:
        return [entry]

    def _build_entry(self, event: str, handler: dict[str, object]) -> object:
        return handler

    def _remove_handler(self, entry: Any, stale_handler: Any) -> list[Any]:
        """Return `entry` without `stale_handler` as a one-item list, or [] if it becomes empty."""
        return [] if entry == stale_handler else [entry]

    def _render_changes(self, changed_entries: dict[str, list[Any]]) -> str:
        """Return the text with the list of each event in `changed_entries` replaced."""
        entries_by_event = {
            event: entries
            for event, entries in (self.entries_by_event | changed_entries).items()
            if entries or event not in changed_entries
        }
        text = settings_file.set_json_value(
            self.text, self.host.hooks_path, "hooks", entries_by_event or None
        )
        return "" if "".join(text.split()) == "{}" else text

    def _list_hooks_with_handlers(self) -> list[tuple[Hook, Any]]:
        return [
            (hook, handler)
            for event, entries in self.entries_by_event.items()
            if isinstance(entries, list)
            for entry in entries
            for handler in self._list_handlers(entry)
            if (hook := parse_hook(self.host, event, _parse_handler_command(handler)))
        ]

    def list_hooks(self) -> list[Hook]:
        return [hook for hook, _ in self._list_hooks_with_handlers()]

    def render_with_hooks(self, hooks: list[Hook]) -> str:
        # An unchanged hook is not re-added, because Codex records trust by index in the list.
        changed_entries: dict[str, list[Any]] = {}
        for hook, handler in self._list_hooks_with_handlers():
            if hook not in hooks:
                entries = changed_entries.get(hook.event, self.entries_by_event[hook.event])
                changed_entries[hook.event] = [
                    remainder
                    for entry in entries
                    for remainder in self._remove_handler(entry, handler)
                ]
        installed_hooks = self.list_hooks()
        for hook in hooks:
            if hook not in installed_hooks:
                command_line = invocation.join_command(hook.command, self.host.windows_shell)
                new_handler: dict[str, object] = {"command": command_line}
                if hook.action == ACTION_CONTEXT:
                    new_handler["timeout"] = (
                        _CONTEXT_TIMEOUT_SECONDS * self.timeout_units_per_second
                    )
                entries = changed_entries.get(
                    hook.event, self.entries_by_event.get(hook.event) or []
                )
                changed_entries[hook.event] = [*entries, self._build_entry(hook.event, new_handler)]
        return self._render_changes(changed_entries) if changed_entries else self.text


class VersionedHookFile(FlatHookFile):
    """The flat format in a file that must also have a top-level `version`."""

    def _render_changes(self, changed_entries: dict[str, list[Any]]) -> str:
        text = super()._render_changes(changed_entries)
        if "version" in self.settings or not any(changed_entries.values()):
            return text
        return settings_file.set_json_value(text, self.host.hooks_path, "version", 1)


class TypedHookFile(VersionedHookFile):
    """The versioned format, in which each handler must state its type."""

    def _build_entry(self, event: str, handler: dict[str, object]) -> object:
        return {"type": "command", **handler}


class GroupedHookFile(FlatHookFile):
    """`{"hooks": {EVENT: [{"hooks": [{"type": "command", "command": LINE}]}]}}`."""

    def _list_handlers(self, entry: Any) -> list[Any]:
        handlers = entry.get("hooks") if isinstance(entry, dict) else None
        return handlers if isinstance(handlers, list) else []

    def _build_entry(self, event: str, handler: dict[str, object]) -> object:
        matcher = (self.host.tool_matchers or {}).get(event)
        condition = {"matcher": matcher} if matcher else {}
        return {**condition, "hooks": [{"type": "command", **handler}]}

    def _remove_handler(self, entry: Any, stale_handler: Any) -> list[Any]:
        handlers = self._list_handlers(entry)
        remaining_handlers = [handler for handler in handlers if handler != stale_handler]
        if remaining_handlers == handlers:
            return [entry]
        return [{**entry, "hooks": remaining_handlers}] if remaining_handlers else []


class GroupedJsoncHookFile(GroupedHookFile):
    """The grouped format in JSON that may have comments."""

    def _load_settings(self) -> dict[str, Any]:
        return settings_file.load_json(self.text, self.host.hooks_path, allow_comments=True)


class MillisecondHookFile(GroupedJsoncHookFile):
    """The same format with timeouts in milliseconds."""

    timeout_units_per_second = 1000


class YamlHookFile(FlatHookFile):
    """The flat format in YAML."""

    empty_text = ""

    def _load_settings(self) -> dict[str, Any]:
        return settings_file.load_yaml(self.text, self.host.hooks_path)

    def _render_changes(self, changed_entries: dict[str, list[Any]]) -> str:
        text = self.text
        for event, entries in changed_entries.items():
            text = yaml_edit.set_value(text, ["hooks", event], entries or None)
        is_empty = not any(changed_entries.values()) and set(self.entries_by_event) <= set(
            changed_entries
        )
        return yaml_edit.remove_value(text, ["hooks"]) if is_empty else text


class HermesHookFile(YamlHookFile):
    """Hermes's configuration, which also enables the plugin that handles tool events."""

    def render_with_hooks(self, hooks: list[Hook]) -> str:
        text = super().render_with_hooks(hooks)
        is_enabled = bool(_get_context_command(hooks))
        if not (is_enabled or _get_context_command(self.list_hooks())):
            return text
        return hermes_plugin.set_enabled(text, self.settings, is_enabled=is_enabled)

    def has_current_companions(self, hooks: list[Hook]) -> bool:
        return hermes_plugin.is_current(self.host, _get_context_command(hooks))

    def write_companions(self, hooks: list[Hook]) -> None:
        hermes_plugin.write_plugin(self.host, _get_context_command(hooks))


def _get_context_command(hooks: list[Hook]) -> list[str]:
    return next((hook.command for hook in hooks if hook.action == ACTION_CONTEXT), [])


class PluginHookFile(HookFile):
    """A script that awiki generates. One line of JSON in it maps each event to a command."""

    empty_text = None

    def __init__(self, host: Host, text: str) -> None:
        super().__init__(host, text)
        match = re.search(r"^const AWIKI_COMMANDS = (\{.*\});$", text, re.MULTILINE)
        self.is_foreign = bool(text.strip()) and not match
        self.commands = settings_file.load_json(match[1], host.hooks_path) if match else {}

    def list_hooks(self) -> list[Hook]:
        return [
            hook
            for event, command in self.commands.items()
            if (hook := parse_hook(self.host, event, command))
        ]

    def render_with_hooks(self, hooks: list[Hook]) -> str:
        if not hooks:
            return self.text if self.is_foreign else ""
        if self.is_foreign:
            raise ConflictError(
                f"{self.host.hooks_path} was not written by awiki; move it and try again"
            )
        commands = json.dumps({hook.event: hook.command for hook in hooks})
        common_code = templates.render_template("hosts/plugin.js", commands=commands)
        return common_code + templates.render_template(f"hosts/{self.host.name}.js")


FORMATS: dict[str, type[HookFile]] = {
    "grouped-json": GroupedHookFile,
    "grouped-jsonc": GroupedJsoncHookFile,
    "grouped-jsonc-milliseconds": MillisecondHookFile,
    "typed-json": TypedHookFile,
    "versioned-json": VersionedHookFile,
    "yaml": HermesHookFile,
    "plugin": PluginHookFile,
}


def _parse_handler_command(handler: object) -> list[str]:
    """Return the argv of the command in `handler`, or [] if it has no valid command line."""
    command_line = handler.get("command") if isinstance(handler, dict) else None
    try:
        return invocation.split_command_line(command_line) if isinstance(command_line, str) else []
    except ValueError:
        return []

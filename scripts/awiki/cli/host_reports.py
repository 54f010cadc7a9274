"""Formats the output of `awiki skills` and `awiki hook`."""

import os
import textwrap
from collections.abc import Iterator
from itertools import groupby

from awiki.hosts import registry
from awiki.hosts.hooks import HookChange, HookStatus
from awiki.hosts.skills import SkillChange, SkillStatus

_PART_LABELS = {"context": "prompt hook", "sweep": "conversation sync"}
_SKILL_STATE_LABELS = {
    "outdated": "outdated; run `awiki skills update`",
    "changed": "changed by you; an update would back it up first",
    "foreign": "not installed by awiki",
}


def _format_parts(result: HookChange | HookStatus) -> str:
    parts = " and ".join(_PART_LABELS[part] for part in result.parts)
    return f"{parts}, with the vault {result.vault}" if result.vault else parts


def format_hook_status(status: HookStatus) -> Iterator[str]:
    yield f"{registry.get_host(status.agent).title}: hooks {status.state} in {status.path}"
    yield from (f"  {line}" for line in (_format_parts(status), status.problem) if line)


def format_hook_change(change: HookChange, dry_run: bool) -> Iterator[str]:
    title = registry.get_host(change.agent).title
    prefix = "would be " if dry_run and change.action != "unchanged" else ""
    preposition = "from" if change.action == "removed" else "in"
    yield f"{title}: hooks {prefix}{change.action} {preposition} {change.path}"
    if change.parts:
        yield f"  on: {_format_parts(change)}"
    if change.backup:
        yield f"  backup: {change.backup}"


def format_manual_steps(agent: str, vault_root: str) -> Iterator[str]:
    host = registry.get_host(agent)
    for step in host.list_manual_steps(vault_root) if host.list_manual_steps else []:
        yield f"  you must still {textwrap.indent(step, '    ').lstrip()}"


def _get_agent_and_directory(skill: SkillStatus | SkillChange) -> tuple[str, str]:
    return skill.agent, os.path.dirname(skill.path)


def format_skill_statuses(statuses: list[SkillStatus]) -> Iterator[str]:
    for (agent, directory), group in groupby(statuses, _get_agent_and_directory):
        yield f"{registry.get_host(agent).title}: {directory}"
        for skill in group:
            yield f"  {skill.call:<24}{_SKILL_STATE_LABELS.get(skill.state, skill.state)}"
            yield from (f"    it also reads {duplicate}" for duplicate in skill.twins)


def format_skill_changes(changes: list[SkillChange], dry_run: bool) -> Iterator[str]:
    if not changes:
        yield "No skills to change."
    for (agent, directory), group_iterator in groupby(changes, _get_agent_and_directory):
        host, group = registry.get_host(agent), list(group_iterator)
        yield f"{host.title}: skills in {directory}"
        for action in dict.fromkeys(change.action for change in group):
            names = [change.name for change in group if change.action == action]
            prefix = "would be " if dry_run and action not in ("unchanged", "shared") else ""
            yield f"  {prefix}{action}: {', '.join(map(host.skill_call_format.format, names))}"
        yield from (f"  backup of your copy: {change.backup}" for change in group if change.backup)

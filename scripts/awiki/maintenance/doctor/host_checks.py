"""Checks of each host's hooks and skills, which run the command that those invoke."""

import json
import os
import re
import shlex
import tempfile
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

from awiki.conversations import drift
from awiki.core import error_log
from awiki.core.errors import AwikiError
from awiki.core.version import __version__
from awiki.hosts import hook_runs, hooks, invocation, registry, skills
from awiki.hosts.host import ACTION_CONTEXT, Host
from awiki.maintenance.doctor import programs
from awiki.maintenance.doctor.result import ERROR, OK, WARNING, CheckResult

_TEST_EVENT = json.dumps({"prompt": "does the memory hook answer this question?"})
_SKILL_COMMAND_PATTERN = r"Wherever this skill says `awiki`, run `(.+)`\."


def _get_program(command: list[str]) -> tuple[str, ...]:
    """Return the prefix of `command` that starts awiki, without awiki's own arguments."""
    return tuple(command[: len(command) - len(invocation.split_command(command)[1])])


def check_hooks() -> Iterator[CheckResult]:
    hosts = registry.list_hook_targets()
    if not hosts:
        remedy = "start your agent once, then run `awiki hook install --agent NAME`"
        yield CheckResult(WARNING, "no coding agent was found", remedy)
    yield from map(_check_host_hooks, hosts)


def _check_host_hooks(host: Host) -> CheckResult:
    status = hooks.get_hook_status(host)
    remedy = f"run `awiki hook install --agent {host.name}`"
    if status.state == "missing":
        return CheckResult(WARNING, f"{host.title} has no hooks", remedy)
    if status.state == "unreadable":
        return CheckResult(ERROR, f"{host.title}: {status.problem}", f"correct {status.path}")
    # Installing only one of the existing parts does not re-enable a part that the user disabled.
    reinstall = partial(hooks.install_hooks, host, status.parts[0])
    if status.state == "broken":
        message = f"{host.title}: {status.problem.rpartition('; ')[0]}"
        return CheckResult(ERROR, message, remedy, reinstall)
    try:
        for program in {_get_program(hook.command) for hook in status.hooks}:
            _read_version(program)
    except AwikiError as error:
        message = f"{host.title}: the hooks do not start: {error}"
        return CheckResult(ERROR, message, "run ./install.sh")
    try:
        if prompt_hook := next(
            (hook for hook in status.hooks if hook.action == ACTION_CONTEXT), None
        ):
            _run_prompt_hook(prompt_hook.command)
    except AwikiError as error:
        remedy = f"fix the cause, or else {remedy}, with --vault if its vault has moved"
        return CheckResult(ERROR, f"{host.title}: the prompt hook fails: {error}", remedy)
    if hooks.is_plugin_outdated(host):
        return CheckResult(WARNING, f"{host.title}: the plugin is outdated", remedy, reinstall)
    has_run = hook_runs.read_marker(host.name)[0]
    if drift.has_conversation_without_hook_run(host, ACTION_CONTEXT in status.parts):
        detail = "have stopped running" if has_run else "have never run"
        message = f"{host.title}: the hooks {detail}, although it has newer conversations"
        remedy = (
            "restart it, and allow the hooks if it asks; if they still do not run, upgrade awiki"
        )
        return CheckResult(WARNING, message, remedy)
    message = f"{host.title}: {' and '.join(status.parts)}, in {status.path}"
    return CheckResult(OK, message if has_run else f"{message} (not run yet)")


def _read_version(program: tuple[str, ...]) -> str:
    return programs.read_program_output([*program, "--version"], dict(os.environ)).strip()


def _run_prompt_hook(command: list[str]) -> None:
    """Run the hook `command` on a test prompt, and raise AwikiError if it logs an error.

    A hook always exits with status 0. A temporary state directory keeps its error log and traces
    apart from the user's.
    """
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as state_directory:
        environment = {**os.environ, "XDG_STATE_HOME": state_directory}
        programs.read_program_output(command, environment, _TEST_EVENT)
        for log_path in Path(state_directory).rglob(os.path.basename(error_log.get_log_path())):
            raise AwikiError(
                log_path.read_text("utf-8", errors="replace").strip().partition(": ")[2]
            )


def check_skills() -> Iterator[CheckResult]:
    read_version = cache(_read_version)
    for host in registry.list_skill_targets():
        statuses = skills.list_skill_statuses(host)
        remedy = f"run `awiki skills install --agent {host.name}`"
        states = {skill.state for skill in statuses}
        installed = [skill for skill in statuses if skill.state not in ("missing", "foreign")]
        if states == {"missing"}:
            yield CheckResult(WARNING, f"{host.title} has no skills", remedy)
            continue
        # Reinstalling moves away a skill that the user wrote or edited, so it is not automatic.
        reinstall = (
            None if states & {"changed", "foreign"} else partial(skills.install_skills, host)
        )
        try:
            versions = {
                read_version(program)
                for skill in installed
                for program in _list_skill_programs(skill.path)
            }
        except AwikiError as error:
            message = f"{host.title}: the skills' command fails: {error}"
            yield CheckResult(ERROR, message, remedy, reinstall)
            continue
        if stale := [skill.name for skill in statuses if skill.state in ("missing", "outdated")]:
            message = f"{host.title}: missing or outdated: {', '.join(stale)}"
            yield CheckResult(WARNING, message, remedy, reinstall)
        elif other_versions := versions - {f"awiki {__version__}"}:
            message = f"{host.title}: the skills run {min(other_versions)}, not {__version__}"
            yield CheckResult(WARNING, message, "run ./install.sh")
        elif statuses:
            directory = os.path.dirname(statuses[0].path)
            yield CheckResult(OK, f"{host.title}: {len(statuses)} in {directory}")


def _list_skill_programs(skill_directory: str) -> list[tuple[str, ...]]:
    """Return the programs that the skill in `skill_directory` tells the agent to run as awiki.

    The list is empty if that line was removed from SKILL.md or does not parse.
    """
    text = Path(skill_directory, "SKILL.md").read_text("utf-8", errors="replace")
    try:
        commands = [shlex.split(line) for line in re.findall(_SKILL_COMMAND_PATTERN, text)]
    except ValueError:
        return []
    return [_get_program(command) for command in commands if invocation.split_command(command)[0]]

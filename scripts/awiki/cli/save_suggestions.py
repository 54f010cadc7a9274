"""Suggesting `awiki-save` after a correction, a lasting preference, or a command that was fixed."""

from awiki.cli.offer_log import ConversationLog
from awiki.core import app_directories
from awiki.vault import hook_settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from awiki.hosts.protocol import HookEvent
    from awiki.hosts.tool_calls import ToolCall
    from awiki.vault.registry import VaultConfig

MAX_SUGGESTIONS = 3
MIN_FAILURE_COUNT = 2
_SUGGESTED, _FAILED, _RESET = "suggested", "failed", "reset"
_MAX_PROMPT_CHARS = 2000
# Code, quotations and quoted lines are not the user's own words.
_QUOTED_TEXT = r"(?ms)```.*?(?:```|\Z)|`[^`\n]*`|\"[^\"\n]*\"|^[ \t]*>[^\n]*"
# Each sentence is matched alone. The gate words keep most prompts from compiling this pattern.
_LASTING_STATEMENT = r"""(?x)
    \b(?:from\ now\ on|going\ forward|from\ here\ on|in\ (?:the\ )?future,|next\ time,
      |for\ future\ reference|as\ a\ (?:general\ )?rule|(?:our|the|my)\ (?:convention|rule)\ is
      |i(?:'ve|\ have)?\ (?:already\ |just\ )?(?:told|asked)\ you
      |i\ (?:already\ )?said\ (?:to|not|no)|how\ many\ times\ (?:do|have|must)\ i
      |you\ keep\ \w+ing|you\ (?:forgot|did\ it)\ [^.]{0,40}again|you\ should\ (?:always|never)
      |(?:i|we)\ (?:always\ |generally\ |usually\ )?prefer|i\ (?:always|never)\ want
      |we\ (?:always|never|don't|do\ not)\ (?:use|run|do|commit|push|put|write)
      |(?:don't|do\ not)\ ever|(?:that's|that\ is)\ not\ how\ we)(?!\w)
    |(?:^|[,:]\ )(?:(?:please|and|also|but)\ )*(?:always|never)\ (?!mind|seen|heard|been|the\ )
      (?!\w+(?:ed|[^rh]ing|[^s]s)\b)\w
    |^(?:please\ )?(?:stop\ (?:us|add|runn|do|putt|writ|creat|chang|edit)ing|remember(?::|,|\ that))
    |^(?:no|nope|(?:that's\ |that\ is\ )?wrong)(?:[,:!]|\ [-–—])\ (?:don't|do\ not|never|use\ |we\ )
    |\b(?:ab\ (?:jetzt|sofort)|in\ zukunft|désormais|dorénavant|(?:de|a\ partir\ de)\ ahora
      |a\ partir\ de\ agora|d'ora\ in\ poi|впредь|отныне)\b
    |从现在(?:开始|起)|以后(?:都|不要|别|请)|今後は
"""
_GATE_WORDS = frozenset(
    (
        *("ab", "agora", "ahora", "always", "convention", "don't", "ever", "forward", "future"),
        *("here", "never", "next", "no", "nope", "not", "now", "poi", "prefer", "remember", "rule"),
        *("said", "stop", "times", "wrong", "you", "zukunft"),
    )
)


def suggest_for_prompt(vault_config: VaultConfig, event: HookEvent) -> str:
    """Return the suggestion if the typed prompt of `event` states something lasting, else ""."""
    if not is_lasting_statement(event.prompt):
        return ""
    log = ConversationLog(vault_config, event, ".suggestions")
    return _take_suggestion(vault_config, event, log, "preference")


def is_lasting_statement(prompt: str) -> bool:
    """Return whether `prompt` corrects the agent or states a preference beyond the current task."""
    text = prompt[:_MAX_PROMPT_CHARS].lower().replace("’", "'")
    words = set(text.replace(",", " ").replace(".", " ").replace(":", " ").split())
    if (
        "awiki" in text
        or text.startswith("/")
        or (text.isascii() and words.isdisjoint(_GATE_WORDS))
    ):
        return False
    import re

    sentences = re.split(r"(?<=[.!?;])\s+|\n", re.sub(_QUOTED_TEXT, "x", text))
    return any(
        re.search(_LASTING_STATEMENT, sentence.strip(" -*\t\r"))
        for sentence in sentences
        if not sentence.endswith("?") or "how many times" in sentence
    )


def suggest_for_command(
    vault_config: VaultConfig, event: HookEvent, call: ToolCall, *, has_page: bool
) -> str:
    """Record the outcome of `call`, and return the suggestion if it passed after repeated failures.

    `has_page` says that the vault already has a page for this failure.
    """
    # Deferred, because the prompt hook loads this module too.
    from awiki.search.cues import matching

    log = ConversationLog(vault_config, event, ".suggestions")
    has_failed = bool(call.output) and (
        call.exit_status is not None or matching.has_error_line(call.output)
    )
    if not (has_failed or log.lines):
        return ""
    # Options are ignored, since the fix is often another option.
    commands = matching.list_active_commands(call.command)[-1:]
    for command in commands:
        words = [command.program, *command.list_subcommands()]
        key = app_directories.hash_path(repr(words))
        failure_count = 0
        for line in log.lines:
            failure_count = 0 if line == f"{_RESET} {key}" else failure_count
            failure_count += line == f"{_FAILED} {key}"
        if has_failed:
            log.append_lines(f"{_RESET if has_page else _FAILED} {key}")
        elif failure_count:
            log.append_lines(f"{_RESET} {key}")
            if failure_count >= MIN_FAILURE_COUNT:
                return _take_suggestion(vault_config, event, log, "fix")
    return ""


def _take_suggestion(
    vault_config: VaultConfig, event: HookEvent, log: ConversationLog, kind: str
) -> str:
    """Return the suggestion of `kind` and count it, or "" if it is disabled or over its limit."""
    # A subagent cannot ask the user, and without a session id nothing could be counted.
    if event.agent_id or not event.session_id or log.lines.count(_SUGGESTED) >= MAX_SUGGESTIONS:
        return ""
    if not hook_settings.is_hook_enabled(vault_config.path, "context.suggest_saves"):
        return ""
    from awiki.core import templates

    log.append_lines(_SUGGESTED)
    return templates.render_template(f"prompts/suggest-{kind}.md").rstrip("\n")

"""Rendering the start block within its token budget."""

from awiki.core import templates
from awiki.search import prompt_text, staleness, start_context

TYPE_CHECKING = False
if TYPE_CHECKING:
    from awiki.search.start_context import StartContext, StartPage

# Hosts truncate hook output above 10,000 characters or move it to a file, and the same output may
# include a prompt's pointers.
_MAX_BLOCK_TOKENS = 1600
# The usual ratio for prose. The upper bound of `estimate_tokens` would leave a fifth unused.
_BYTES_PER_TOKEN = 4
# Pinned pages take no more than this fraction of the budget away from the rules' text.
_MAX_PINNED_FRACTION = 0.25
_MAX_LISTED_BRANCHES = 3
_OMITTED_RULES = "- and {count} more: `{command} list --type rule`"


def _measure_lines(lines: list[str]) -> int:
    """Return the size of `lines` in bytes, with their line ends."""
    return sum([len(line.encode(errors="replace")) + 1 for line in lines])


def _take_lines(lines: list[str], budget: int) -> list[str]:
    """Return the longest prefix of `lines` that fits in `budget` bytes."""
    for count, line in enumerate(lines):
        if (budget := budget - _measure_lines([line])) < 0:
            return lines[:count]
    return lines


def _format_labels(page: StartPage) -> str:
    return "".join([f" [{label}]" for label in staleness.list_labels(page.status, page.stale)])


def _format_with_path(page: StartPage) -> str:
    return f"- {page.path}{page.about}{_format_labels(page)}"


def _format_title(page: StartPage) -> str:
    return f"- {page.title}{_format_labels(page)}" if page.title else _format_with_path(page)


def _get_budget(contexts: list[StartContext]) -> int:
    return min(contexts[0].most_tokens, _MAX_BLOCK_TOKENS) * _BYTES_PER_TOKEN


def _render_rules(contexts: list[StartContext], budget: int, command: str) -> str:
    """Return the rules of `contexts` within `budget`, or "". Those that do not fit get a title."""
    rules = sorted((rule for c in contexts for rule in c.rules), key=lambda rule: -rule.score)
    budget -= _measure_lines([prompt_text.wrap_text("start-rules", "")])
    lines = [_format_title(rule) for rule in rules]
    if _measure_lines(lines) > budget:
        # Half of the budget stays for the text of the first rules.
        lines = _take_lines(lines, budget // 2)
        lines.append(_OMITTED_RULES.format(count=len(rules) - len(lines), command=command))
        del rules[len(lines) - 1 :]
    budget -= _measure_lines(lines)
    for index, rule in enumerate(rules):
        if rule.text and (cost := _measure_lines([f":{rule.text}"])) <= budget:
            lines[index] += f": {rule.text}"
            budget -= cost
    return prompt_text.wrap_text("start-rules", "\n".join(lines)) if rules and budget >= 0 else ""


def render_rules_block(contexts: list[StartContext], command: str) -> str:
    """Return the rules of `contexts` alone, or "". `command` is the command that runs awiki."""
    return _render_rules(contexts, _get_budget(contexts), command) if contexts else ""


def _list_reminders(contexts: list[StartContext]) -> list[str]:
    """Return the lines about handoffs of other branches and about undistilled conversations."""
    lines = []
    if branches := [branch for c in contexts for branch in c.other_branches]:
        names = ", ".join(branches[:_MAX_LISTED_BRANCHES])
        lines.append(templates.render_template("prompts/start-branches.md", branches=names))
    if count := sum([context.undistilled for context in contexts]):
        lines.append(templates.render_template("prompts/start-waiting.md", count=count))
    return [line.rstrip("\n") for line in lines]


def render_start_block(contexts: list[StartContext], command: str) -> str:
    """Return the start block for `contexts` within the limits of the first, or "" if none fits.

    The budget goes to the handoff and pinned pages, then to the rules, then to the other pages.
    These lose their paths if that lets more titles fit. `command` is the command that runs awiki.
    """
    if not contexts:
        return ""
    total = sum([context.total for context in contexts])

    def wrap_lines(lines: list[str]) -> str:
        template = "start" if total else "start-empty"
        block = prompt_text.wrap_text(template, "\n".join(lines), total=total, command=command)
        return block.replace("\n\n", "\n")

    notices = [prompt_text.wrap_text("start-notice", c.notice) for c in contexts if c.notice][:1]
    budget = _get_budget(contexts) - _measure_lines([wrap_lines([]), *notices])
    if budget < 0:
        return ""
    all_pages = [page for context in contexts for page in context.pages]
    pages = start_context.select_top_pages(all_pages, contexts[0].most_pages)
    leading = [_format_with_path(page) for page in pages if page.pinned or page.is_handoff]
    others = [page for page in pages if not (page.pinned or page.is_handoff)]
    reminders = _list_reminders(contexts)
    reserve = min(_measure_lines([*leading, *reminders]), int(budget * _MAX_PINNED_FRACTION))
    rules = _render_rules(contexts, budget - reserve, command)
    budget -= _measure_lines([rules]) if rules else 0
    leading = _take_lines(leading, budget)
    reminders = _take_lines(reminders, budget - _measure_lines(leading))
    budget -= _measure_lines([*leading, *reminders])
    lines = list(map(_format_with_path, others))
    if _measure_lines(lines) > budget:
        lines = _take_lines(list(map(_format_title, others)), budget)
    return "\n".join(filter(None, [rules, wrap_lines([*leading, *lines, *reminders]), *notices]))

"""The text reports of `curate` and `janitor`."""

import shlex
from collections.abc import Iterator

from awiki.cli.output import report_write
from awiki.core import templates
from awiki.curation.extraction import ExtractionResult
from awiki.curation.git_history import CommitList
from awiki.curation.proposals import Proposal
from awiki.curation.worklist import CurationTask, DistillationResult, SourceChunk, Worklist
from awiki.maintenance.janitor import JanitorResult
from awiki.search import prompt_text


def format_worklist(work: Worklist) -> Iterator[str]:
    """Yield the sources and code that `work` lists, followed by the instructions for the agent."""
    lines = [line for task in work.sources for line in _format_task(task)]
    lines += [f"{task.subject}  {task.kind}; the code is in {task.place}" for task in work.code]
    if lines:
        yield prompt_text.wrap_text("stored", "\n".join(lines), label="Not yet distilled")
        yield f"\n{templates.render_template('curation/steps.md')}\n{work.instructions}"
    else:
        yield "Nothing is left to distil."
    lines = [f"{page.path}  {page.title} [stale: {page.stale}]" for page in work.stale]
    for pair in work.contradictions:
        lines += [
            f"{pair.path}  {pair.title}",
            f"  may contradict the older {pair.older_path}  {pair.older_title}",
        ]
    if lines:
        yield prompt_text.wrap_text("stored", "\n".join(lines), label="Pages to settle")
        yield templates.render_template("curation/settle.md").rstrip()
    if work.more:
        yield f"{work.more} more; --limit lists them."
    yield from (f"archived {path}" for path in work.archived)
    if work.proposals:
        yield f"Changes proposed to your pages: {work.proposals}; see `awiki curate --review`."


def format_commits(result: CommitList) -> Iterator[str]:
    """Yield the commits of `result`, followed by the instructions for the agent."""
    if not result.commits:
        yield f"{result.project} has no fix or revert that a page does not cover."
        return
    lines = []
    for commit in result.commits:
        lines.append(f"{commit.hash[:10]}  {commit.date}  {commit.kind}  {commit.subject}")
        lines += [f"  {text}" for text in (commit.body, ", ".join(commit.files)) if text]
    label = f"Fixes and reverts in {result.project} that no page covers"
    yield prompt_text.wrap_text("stored", "\n".join(lines), label=label)
    if result.more:
        yield f"{result.more} more; --limit lists them."
    yield templates.render_template("curation/git.md").rstrip()


def _format_task(task: CurationTask) -> Iterator[str]:
    size = f"{task.lines - task.done} {'new ' * bool(task.done)}lines"
    yield task.path
    yield f"  {task.title} ({', '.join(filter(None, (task.kind, task.project, task.date, size)))})"
    yield from (f"  cited by: {path}" for path in task.cited_by)
    yield from (f"  related: {page.path}  {page.title}" for page in task.related)


def format_source_chunk(chunk: SourceChunk, vault: str | None) -> Iterator[str]:
    """Yield the text of `chunk` and the next command to run, with `--vault` if `vault` is set."""

    def format_command(*arguments: str) -> str:
        return shlex.join(["awiki", *(["--vault", vault] if vault else []), "curate", *arguments])

    if chunk.after == chunk.lines:
        command = format_command("--read", chunk.path, "--after", "0")
        yield f"No more lines. To read it all: {command}"
        return
    label = f"Lines {chunk.after + 1} to {chunk.through} of {chunk.lines}"
    yield prompt_text.wrap_text("stored", chunk.text, label=label)
    if chunk.through < chunk.lines:
        command = format_command("--read", chunk.path, "--after", str(chunk.through))
        yield f"There is more: {command}"
    else:
        command = format_command("--done", chunk.path, "--through", str(chunk.through))
        yield f"That is the end. Once it is distilled, with --cite PAGE for each page: {command}"


def format_distillation_result(result: DistillationResult) -> Iterator[str]:
    yield f"marked {result.path}{report_write(result.id)}"
    yield from (f"  cited by {path}" for path in result.cited_by)
    if result.left:
        yield f"{result.left} later lines are still to be distilled."


def format_extraction_result(result: ExtractionResult) -> Iterator[str]:
    yield from (f"drafted {path}" for path in result.pages)
    for path in result.proposed:
        yield f"proposed a change to {path}; see `awiki curate --review`"
    if result.pages:
        yield f"To keep a draft, remove its `status`{report_write(result.id)}."
    elif not result.proposed:
        yield f"Nothing new to draft. Sources searched: {result.sources}."


def format_proposals(pending: list[Proposal]) -> Iterator[str]:
    for proposal in pending:
        details = ", ".join([proposal.created, *proposal.sources])
        yield f"{proposal.id}  {proposal.path}  ({details})"
        yield f"{proposal.diff or proposal.problem or 'The page says this already.'}\n"
    if pending:
        yield "Decide with `awiki curate --accept ID` or `awiki curate --reject ID`."
    else:
        yield "No change awaits review."


def format_janitor_result(result: JanitorResult, dry_run: bool) -> Iterator[str]:
    """Yield each non-empty section of the janitor's `result`, then any closing line."""
    conversation_lines = [
        f"{source.path} ({', '.join(filter(None, (source.project, source.date)))}): "
        + (", ".join(source.logs) or "no session log")
        for source in result.reviewed
    ]
    matched_logs = {log for source in result.reviewed for log in source.logs}
    for heading, lines in (
        ("Conversations, with their logs", conversation_lines),
        ("Other logs", [log for log in result.logs if log not in matched_logs]),
        ("Would fix" if dry_run else "Fixed", result.fixed),
        ("Left for a person", result.left),
        ("Suggestions", result.suggestions),
    ):
        if lines:
            yield f"{heading}:"
            yield from (f"  {line}" for line in lines)
    if result.instructions:
        yield f"\n{result.instructions}"
    elif result.report:
        yield f"Report: {result.report}"
    elif not (dry_run and (result.fixed or result.left)):
        yield "Nothing new to report."

"""The MCP tools and prompt, which are thin wrappers of `Wiki`.

The tools' names, parameters and docstrings are sent to the model.
"""

import functools
import json
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from typing import Annotated, Any, Literal

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from pydantic import Field

from awiki.api.wiki import Wiki
from awiki.core import templates
from awiki.core.errors import AwikiError, Notice, describe_error
from awiki.core.record import Record
from awiki.core.version import __version__
from awiki.search import prompt_text
from awiki.vault import job_queue

# The SDK derives JSON schemas from these, and does not expand `type` aliases.
Result = Annotated[CallToolResult, dict[str, Any]]
Query = Annotated[str, Field(description="A question in plain words")]
Page = Annotated[str, Field(description="A path from a search, or a title")]
Project = Annotated[
    str | None,
    Field(description='Default: the current repository. "" for what applies to every project'),
]

_MAX_READ_CHARS = 60_000
# The notices of the current tool call. `warnings.catch_warnings` is not safe in concurrent calls.
_NOTICES: ContextVar[list[str]] = ContextVar("notices")


def _install_notice_collector() -> None:
    """Collect each `Notice`, such as a skipped vault, in `_NOTICES`: agents do not see stderr."""
    show_warning = warnings.showwarning

    def collect_notice(message: Warning | str, category: type[Warning], *location: Any) -> None:
        if category is Notice and (notices := _NOTICES.get(None)) is not None:
            notices.append(str(message))
        else:
            show_warning(message, category, *location)

    warnings.showwarning = collect_notice  # type: ignore[assignment]
    warnings.simplefilter("always", Notice)


def _build_result(value: object, text: str = "") -> CallToolResult:
    """Return `value` as structured content. The model reads `text`, or else `value` as JSON."""
    data = json.dumps(value, ensure_ascii=False, default=Record.as_dict)
    content = TextContent(type="text", text=text or prompt_text.wrap_text("memory-data", data))
    return CallToolResult(content=[content], structured_content=json.loads(data))


def create_mcp_server(open_wiki: Callable[[Context], Wiki]) -> MCPServer:
    """Return the MCP server. Each tool call runs on the `Wiki` that `open_wiki` returns."""
    _install_notice_collector()
    protocol = templates.render_template("prompts/memory-protocol.md")
    server = MCPServer("awiki", instructions=protocol, version=__version__, log_level="WARNING")

    def define_tool[**P](
        title: str, *, is_write: bool = False, is_destructive: bool = False
    ) -> Callable[[Callable[P, Result]], None]:
        def register_tool(function: Callable[P, Result]) -> None:
            @functools.wraps(function)
            def call_tool(*args: P.args, **kwargs: P.kwargs) -> Result:
                notices: list[str] = []
                _NOTICES.set(notices)
                try:
                    result = function(*args, **kwargs)
                except (AwikiError, OSError) as error:
                    raise ToolError(describe_error(error)) from None
                if notices := list(dict.fromkeys(notices)):
                    result.content.append(TextContent(type="text", text="\n".join(notices)))
                    result.structured_content["notices"] = notices
                return result

            hints = ToolAnnotations(
                read_only_hint=not is_write,
                destructive_hint=is_destructive,
                idempotent_hint=not is_write,
                open_world_hint=False,
            )
            description = " ".join((function.__doc__ or "").split())
            server.tool(title=title, description=description, annotations=hints)(call_tool)

        return register_tool

    @server.prompt("memory-protocol", description="When to recall, capture and curate")
    def get_protocol() -> str:
        return protocol

    @define_tool("Search memory")
    def memory_search(
        context: Context, query: Query, top_k: Annotated[int, Field(ge=1, le=100)] = 5
    ) -> Result:
        """Find the pages that best answer a question: path, title and a snippet of each."""
        return _build_result({"results": open_wiki(context).search(query, top_k)})

    @define_tool("Recall from memory")
    def memory_recall(
        context: Context, query: Query, token_budget: Annotated[int, Field(ge=1)] = 2000
    ) -> Result:
        """The best passages on a question, cited, in one block that fits the budget."""
        text = open_wiki(context).recall(query, token_budget)
        return _build_result(
            {"text": text}, text or "Nothing in memory matches, or fits the budget."
        )

    @define_tool("Read a page")
    def memory_read(
        context: Context,
        page: Page,
        section: Annotated[str, Field(description="Only the section with this heading")] = "",
        lines: Annotated[str, Field(description="Only these lines, such as 40-80")] = "",
        start: Annotated[int, Field(ge=0, description="`next` of the call before")] = 0,
    ) -> Result:
        """A page's text, and the hash that memory_save needs to replace any of it. A long page
        comes in parts: `next` says where to go on."""
        content = open_wiki(context).show(page, section=section or None, lines=lines or None)
        end = start + _MAX_READ_CHARS
        chunk = {"text": content.text[start:end], "next": end if end < len(content.text) else None}
        return _build_result({**content.as_dict(), **chunk})

    @define_tool("Save a page", is_write=True, is_destructive=True)
    def memory_save(
        context: Context,
        text: Annotated[str, Field(description="Markdown")],
        title: Annotated[str, Field(description="To create a page")] = "",
        topic: Annotated[str, Field(description="A new page's folder; see memory_stats")] = "",
        tags: tuple[str, ...] = (),
        page: Annotated[str, Field(description="To update this page instead")] = "",
        mode: Literal["append", "replace"] = "append",
        section: Annotated[str, Field(description="Update only under this heading")] = "",
        expect: Annotated[str, Field(description="To replace: the hash from memory_read")] = "",
        project: Project = None,
        paths: Annotated[
            tuple[str, ...], Field(description="Offer it at edits of these globs")
        ] = (),
        commands: Annotated[tuple[str, ...], Field(description="Offer it at these prefixes")] = (),
        errors: Annotated[tuple[str, ...], Field(description="Offer it at these messages")] = (),
        when: Annotated[tuple[str, ...], Field(description="Situations where it matters")] = (),
        type: Annotated[str, Field(description="Such as gotcha; rule for a preference")] = "",
        code: Annotated[tuple[str, ...], Field(description="Cite FILE:A-B of the project")] = (),
        verify: Annotated[bool, Field(description="The stale `page` still holds")] = False,
        supersedes: Annotated[str, Field(description="A page that this one replaces")] = "",
    ) -> Result:
        """Keep a decision, finding or how-to: create a page with `title`, or update `page`.
        Search first, and prefer updating a page to making a second one."""
        save_result = open_wiki(context).save(
            text,
            title=title or None,
            topic=topic or None,
            tags=tags,
            page=page or None,
            append=bool(page and text) and mode == "append",
            replace=mode == "replace" and not section,
            section=section or None,
            expect=expect or None,
            project=project,
            paths=paths,
            commands=commands,
            errors=errors,
            when=when,
            type=type or None,
            code=code,
            verify=verify,
            supersedes=supersedes or None,
        )
        return _build_result(save_result)

    @define_tool("Capture an exchange", is_write=True)
    def memory_capture(
        context: Context, user_message: str, assistant_message: str, project: Project = None
    ) -> Result:
        """Add one exchange to today's chronicle, which memory_curate later distils into pages."""
        options = {} if project is None else {"project": project}
        return _build_result(open_wiki(context).capture(user_message, assistant_message, **options))

    @define_tool("Curate memory", is_write=True)
    def memory_curate(
        context: Context,
        read: Annotated[str, Field(description="A listed source, to get its new text")] = "",
        after: Annotated[int, Field(ge=0, description="To read on: the last `through`")] = 0,
        done: Annotated[str, Field(description="A listed source that you have distilled")] = "",
        cited_by: Annotated[tuple[str, ...], Field(description="The pages made from it")] = (),
        through: Annotated[int, Field(ge=0, description="With `done`: how far you read")] = 0,
    ) -> Result:
        """List what has not been distilled into pages yet, with instructions for doing it. If
        the user has set up a model for that, it does the work instead."""
        wiki = open_wiki(context)
        if read:
            return _build_result(wiki.read_source(read, after or None))
        if done:
            return _build_result(wiki.mark_distilled(done, cited_by, through or None))
        worklist = wiki.curate()
        if worklist.sources and wiki.root and job_queue.has_model_backend(wiki.vault):
            paths = [source.path.removeprefix(f"{wiki.name}:") for source in worklist.sources]
            job_queue.enqueue_jobs(wiki.vault, job_queue.CURATE, paths)
            return _build_result(wiki.run_worker())
        if not worklist.instructions:
            return _build_result(worklist, "Nothing is waiting to be distilled.")
        instructions = templates.render_template(
            "prompts/memory-curate.md", instructions=worklist.instructions
        )
        result = _build_result(worklist.copy_with(instructions=""))
        result.content.insert(0, TextContent(type="text", text=instructions))
        result.structured_content["instructions"] = instructions
        return result

    @define_tool("Describe memory")
    def memory_stats(context: Context) -> Result:
        """What each vault holds: pages by topic, sources, conversations and the last change."""
        vaults, skipped = [], []
        for wiki in open_wiki(context).each():
            try:
                vaults.append({"name": wiki.name, **wiki.status().as_dict()})
            except AwikiError as error:
                skipped.append(f"{wiki.name}: {error}")
        return _build_result({"vaults": vaults, "skipped": skipped})

    return server

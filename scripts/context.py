"""The hook: point an agent to the pages relevant to a prompt, a tool call or a new conversation.

Reads the host's hook JSON on stdin. Prints nothing when nothing is relevant, and always exits 0.
"""

import os
import sys

from awiki.cli import stdin
from awiki.core import platform
from awiki.hosts import hook_runs, native_memory, protocol, tool_calls

TYPE_CHECKING = False
if TYPE_CHECKING:
    from awiki.cli.command import Arguments, Parser

TIMEOUT_SECONDS = 0.85 * platform.TIMEOUT_FACTOR
OUTPUT_FORMATS = ("json", "plain")


def _build_parser() -> "Parser":  # noqa: UP037
    import argparse

    from awiki.cli.command import Parser

    example = '{"prompt": "why did we drop redis?"}'
    parser = Parser(
        "context", __doc__, f"echo '{example}' | awiki context --output-format plain", json=False
    )
    add_argument = parser.add_argument
    add_argument(
        "--start", action="store_true", help="preview the block that starts a conversation"
    )
    add_argument("--agent", help="the host whose settings hold this hook")
    add_argument(
        "--output-format", choices=OUTPUT_FORMATS, default="json", help="the host's JSON, or text"
    )
    add_argument("--build-cues", action="store_true", help=argparse.SUPPRESS)
    return parser


def __getattr__(name: str) -> object:
    """Build `parser` on demand, because importing argparse takes as long as a silent tool hook."""
    if name != "parser":
        raise AttributeError(name)
    return _build_parser()


def _parse_options(argv: list[str]) -> dict[str, str]:
    """Return the values in `argv` by option. Installed hooks pass only `--NAME VALUE` pairs."""
    options = {argv[index]: argv[index + 1] for index in range(0, len(argv) - 1, 2)}
    if (
        len(argv) == 2 * len(options)
        and options.keys() <= {"--vault", "--agent", "--output-format"}
        and options.get("--output-format", "json") in OUTPUT_FORMATS
    ):
        return options
    args = _build_parser().parse_arguments(argv)
    return {"--vault": args.vault, "--agent": args.agent, "--output-format": args.output_format}


def _log_error(error: BaseException) -> None:
    from awiki.core import error_log

    error_log.log_error(error)


def _handle_event(vault: "str | None", event: protocol.HookEvent, agent: "str | None") -> str:  # noqa: UP037
    if event.name in tool_calls.EVENTS:
        from awiki.cli import tool_events

        return tool_events.handle_tool_event(vault, event)
    from awiki.cli import hook_events

    try:
        return hook_events.handle_event(vault, event, agent)
    except Exception as error:
        _log_error(error)
        # The failure notice normally follows the start block, which this error may have prevented.
        can_start_conversation = event.name in protocol.START_EVENTS or (
            event.name in protocol.PROMPT_EVENTS and agent in protocol.HOSTS_WITHOUT_START_EVENT
        )
        return hook_events.render_failure_notice() if can_start_conversation else ""


def _build_response(options: dict[str, str]) -> str:
    """Return the hook's output for the event on stdin, or "" if there is nothing to add."""
    event, agent = protocol.parse_event(stdin.read_bytes()), options.get("--agent")
    if protocol.is_duplicate_event(event, agent):
        return ""
    hook_runs.record_run(host := protocol.get_sending_host(event, agent))
    native_memory.calling_host.set((host, event.cwd))
    text = _handle_event(options.get("--vault"), event, agent)
    if not text or options.get("--output-format") == "plain":
        return text
    return protocol.format_response(event, text, agent)


def _run_without_event(args: "Arguments") -> int:  # noqa: UP037
    if args.build_cues:
        from awiki.search.cues import builder
        from awiki.vault import loader

        builder.update_cues(loader.open_vault(args.vault), blocking=True)
    else:
        from awiki.cli import hook_events

        print(hook_events.build_start_block(args.vault, os.getcwd(), blocking=True))
    return 0


def main(argv: list[str]) -> int:
    """Run the hook. Every exception is logged, because a failure would block the user's prompt."""
    if "--start" in argv or "--build-cues" in argv:
        return _build_parser().define_main(_run_without_event)(argv)
    try:
        try:
            platform.set_timeout_alarm(TIMEOUT_SECONDS)
            text = _build_response(_parse_options(argv))
        finally:
            platform.set_timeout_alarm(0)
        if text:
            sys.stdout.buffer.write(text.encode(errors="replace") + b"\n")
            sys.stdout.flush()
    except BaseException as error:
        if not isinstance(error, SystemExit) or error.code:
            _log_error(error)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

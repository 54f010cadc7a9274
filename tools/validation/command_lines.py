"""Checks that every `awiki ...` line in a document parses. No command is executed."""

import contextlib
import io
import re
import shlex
from collections.abc import Iterator

from awiki.cli import dispatch
from awiki.core import app_directories
from reference import walk_parsers
from validation import markdown
from validation.markdown import Problem

_SHELL_LANGUAGES = ("", "sh", "bash", "zsh", "shell", "console")
_PROGRAM_NAMES = ("awiki", "aw")
_INVOCATION = re.compile(r"(?:^|[\s(])(?:awiki|aw) ")
_HERE_DOCUMENT = re.compile(
    r"""<<-? *(["']?)(\w+)\1([^\n]*\n)(.*?^\s*\2$)""", re.MULTILINE | re.DOTALL
)
_PLACEHOLDER = re.compile(r"[A-Z][A-Z_]*|\$\{?\w+\}?")
# Replaces placeholders, because it is valid as a number, a name and a path.
_DUMMY_VALUE = "1"
_MISSING_ARGUMENT_ERROR = re.compile(r"(?:is|are) required|expected (?:at least )?\w+ argument")


def check_command_lines(text: str) -> Iterator[Problem]:
    for block in markdown.find_code_blocks(text):
        if block.language in _SHELL_LANGUAGES:
            for line_offset, line in _split_shell_lines(block.code):
                for message in _check_shell_line(line, require_arguments=True):
                    yield Problem(block.line + line_offset, message)
    prose = markdown.strip_code_blocks(text)
    # Prose may name a command or an option without the arguments that it needs.
    for span in markdown.CODE_SPAN.finditer(prose):
        for message in _check_shell_line(span["code"].replace("\\|", "|"), require_arguments=False):
            yield Problem(markdown.get_line_number(prose, span.start()), message)


def _split_shell_lines(code: str) -> Iterator[tuple[int, str]]:
    """Yield the line offset and text of each logical line in `code`, without here-documents."""
    code = _HERE_DOCUMENT.sub(lambda match: match[3] + "\n" * match[4].count("\n"), code)
    pattern = r"""(?:(?<!\S)#[^\n]*|\\\n|(?<!\w)"[^"]*"|(?<!\w)'[^']*'|[^\n])+"""
    for match in re.finditer(pattern, code):
        yield code.count("\n", 0, match.start()), match[0].replace("\\\n", " ")


def _check_shell_line(line: str, *, require_arguments: bool) -> Iterator[str]:
    if not _INVOCATION.search(line):
        return
    try:
        commands = list(_extract_commands(line))
    except ValueError as error:
        yield f"`{line.strip()}`: {str(error).lower()}"
        return
    for argv in commands:
        if problem := _find_usage_error(argv, require_arguments=require_arguments):
            yield f"`{line.strip()}`: {problem}"


def _extract_commands(line: str) -> Iterator[list[str]]:
    """Yield the argv of each awiki command in `line`, with synopsis notation substituted."""
    line = re.sub(r"<[a-zA-Z][\w -]*(?<! )>", "VALUE", line)
    line = re.sub(r"(?<=\w)(?:\|[\w-]+)+|\.\.\.|…|[\[\]]|(?<=\s)\d(?=>)", "", line)
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words: list[str] = []
    tokens = iter([*lexer, ";"])
    for word in tokens:
        if word in ("<", ">", ">>", "<<", "<<<", ">&"):
            next(tokens)
        elif word and not word.strip("|&;()"):
            if words and words[0] in _PROGRAM_NAMES:
                yield [
                    _DUMMY_VALUE if _PLACEHOLDER.fullmatch(argument) else argument
                    for argument in words[1:]
                ]
            words = []
        elif words or not re.match(r"\$$|\w+=", word):
            words.append(word)


def _find_usage_error(argv: list[str], *, require_arguments: bool) -> str | None:
    """Return the usage error for `argv`, or None.

    A missing argument is an error only if `require_arguments` is true.
    """
    name, arguments = dispatch.split_command(argv)
    if name in ("", _DUMMY_VALUE, "help", "--help", "-h", "--version"):
        return None
    if name not in app_directories.list_commands():
        return f"unknown command {name}"
    parser = dispatch.load_command(name).parser
    stderr = io.StringIO()
    with (
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(stderr),
        contextlib.suppress(SystemExit),
    ):
        parser.parse_arguments(arguments)
    error = stderr.getvalue().partition(": error: ")[2].strip()
    if f"'{_DUMMY_VALUE}'" not in error and (
        require_arguments or not _MISSING_ARGUMENT_ERROR.search(error)
    ):
        return error or None
    # Parsing stopped at a placeholder or an omitted argument, so check the option names here.
    known_options = {
        option for subparser in walk_parsers(parser) for option in subparser._option_string_actions
    }
    options = [word.partition("=")[0] for word in arguments if re.match(r"--\w", word)]
    return next((f"unknown option {word}" for word in options if word not in known_options), None)

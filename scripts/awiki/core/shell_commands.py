"""Splitting a shell command line into its simple commands.

The tool hook loads this module, so it uses neither `shlex` nor `re`. It accepts any text.
"""

_MAX_CHARS = 20_000
_MAX_NESTING = 4
_SEPARATORS = frozenset(";&|\n()`")
_DELIMITERS = _SEPARATORS | frozenset(" \t\r<>")
_KEYWORDS = frozenset(("if", "then", "elif", "else", "do", "while", "until", "!", "{", "}"))
_SHELLS = frozenset(("sh", "bash", "zsh", "dash"))
# Programs that run their operands as a command, and those of their options that take a value.
_WRAPPERS = {
    "sudo": ("-u", "-g"),
    "doas": ("-u",),
    "env": ("-u", "-C"),
    "time": (),
    "timeout": ("-k", "-s"),
    "nice": ("-n",),
    "nohup": (),
    "xargs": ("-I", "-n", "-P", "-L", "-d"),
    "exec": (),
    "watch": ("-n",),
    "npx": ("-p", "--package"),
    "bunx": (),
    "uvx": ("--from", "--with", "--python"),
    "uv run": ("--with", "--python", "--extra", "--group", "--package", "--project"),
    "poetry run": (),
    "pipenv run": (),
    "pdm run": (),
    "bundle exec": (),
    "pnpm exec": (),
    "pnpm dlx": (),
    "npm exec": (),
    "python -m": (),
    **dict.fromkeys(_SHELLS, ("-o",)),
}
_PROGRAM_DIRECTORIES = ("bin", ".bin", "sbin", "Scripts")


def split_commands(command_line: str, nesting: int = 0) -> list[list[str]]:
    """Return the unquoted words of each command in `command_line`, starting at its program.

    The command that a wrapper such as `sudo`, `npx` or `bash -c` runs follows the wrapper's own.
    Comments, redirections, here-documents and leading assignments are omitted.
    """
    commands = []
    for words in _Lexer(command_line[:_MAX_CHARS], nesting).read_commands():
        for _ in range(_MAX_NESTING):
            start = next((i for i, word in enumerate(words) if not _is_prefix(word)), len(words))
            if not (words := words[start:]):
                break
            commands.append(words := [normalize_program(words[0]), *words[1:]])
            has_script = words[0] in _SHELLS and any(
                word.startswith("-") and word.endswith("c") for word in words[1:3]
            )
            words = _get_wrapped_words(words)
            if has_script and words and nesting < _MAX_NESTING:
                commands += split_commands(words[0], nesting + 1)
                break
    return commands


def is_wrapper(words: list[str]) -> bool:
    """Return whether the command `words` only runs another command."""
    return bool(_get_wrapped_words(words))


def normalize_program(program: str) -> str:
    """Return `program` without `./`, a directory of executables, or Python's version."""
    directory, _, name = program.rpartition("/")
    if directory.rpartition("/")[2] not in _PROGRAM_DIRECTORIES:
        name = program.removeprefix("./")
    name = name.removesuffix(".exe")
    unversioned = name.rstrip("0123456789.")
    return unversioned if unversioned in ("python", "pip") else name


def _is_prefix(word: str) -> bool:
    name, separator, _ = word.partition("=")
    return word in _KEYWORDS or bool(separator and name.isidentifier())


def _get_wrapped_words(words: list[str]) -> list[str]:
    index = 2 if " ".join(words[:2]) in _WRAPPERS else 1
    value_options = _WRAPPERS.get(" ".join(words[:index]))
    if value_options is None:
        return []
    # An operand that starts with a digit is the duration of `timeout`.
    while index < len(words) and (words[index].startswith("-") or words[index][:1].isdigit()):
        index += 2 if words[index] in value_options else 1
    return words[index:]


class _Lexer:
    def __init__(self, text: str, nesting: int) -> None:
        self._text = text.replace("\\\r\n", " ").replace("\\\n", " ")
        self._nesting = nesting
        self._position = 0
        self._substitutions: list[list[str]] = []

    def read_commands(self) -> list[list[str]]:
        text, commands = self._text, list[list[str]]([[]])
        here_delimiters: list[str] = []
        redirection = ""
        while self._position < len(text):
            char = text[self._position]
            if char in "<>" or (
                char == "&" and (redirection or text[self._position + 1 :][:1] == ">")
            ):
                if not redirection and text[self._position - 1 : self._position].isdigit():
                    commands[-1][-1:] = [word for word in commands[-1][-1:] if not word.isdigit()]
                redirection += char
            elif char in _SEPARATORS:
                commands.append([])
                redirection = ""
                while char == "\n" and here_delimiters:
                    self._skip_here_document(here_delimiters.pop(0))
            elif char == "#":
                self._position = self._find_offset("\n", self._position) - 1
            elif char not in _DELIMITERS:
                word = self._read_word()
                if redirection == "<<":
                    here_delimiters.append(word.removeprefix("-"))
                elif not redirection:
                    commands[-1].append(word)
                redirection = ""
                continue
            self._position += 1
        return [words for words in commands + self._substitutions if words]

    def _find_offset(self, char: str, start: int) -> int:
        offset = self._text.find(char, start)
        return len(self._text) if offset < 0 else offset

    def _skip_here_document(self, delimiter: str) -> None:
        while self._position < len(self._text):
            start = self._position + 1
            self._position = self._find_offset("\n", start)
            if self._text[start : self._position].strip() == delimiter:
                return

    def _read_word(self) -> str:
        text, segments = self._text, []
        while self._position < len(text) and (char := text[self._position]) not in _DELIMITERS:
            start = self._position + 1
            if char in "'\"":
                end = self._find_offset(char, start)
                while char == '"' and end < len(text) and text[end - 1] == "\\":
                    end = self._find_offset(char, end + 1)
                segments.append(text[start:end])
                if char == '"' and self._nesting < _MAX_NESTING:
                    for substitution in segments[-1].split("$(")[1:]:
                        lexer = _Lexer(substitution.rpartition(")")[0], self._nesting + 1)
                        self._substitutions += lexer.read_commands()
            else:
                end = start if char == "\\" else self._position
                segments.append(text[end : end + 1])
            self._position = end + 1
        return "".join(segments)

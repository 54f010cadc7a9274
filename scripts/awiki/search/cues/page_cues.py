"""The cues of one page, and the comparison of a command cue with a command."""

from awiki.core import path_globs
from awiki.core.record import Record

# How a page speaks of a path, a command or a message that it mentions.
NEUTRAL, PROHIBITED, PROBLEM, RECOMMENDED = range(4)
# The bits of a term's posting, which say where the page has it.
IN_TITLE, IN_CODE, IN_PROBLEM, IS_GENERIC = 1, 2, 4, 8
# These programs run a script with or without the subcommand `run`.
_SCRIPT_RUNNERS = ("npm", "pnpm", "yarn", "bun")
_GENERIC_TERM_WEIGHT = 0.35


def get_term_weight(bits: int) -> float:
    return _GENERIC_TERM_WEIGHT if bits & IS_GENERIC else 1


class PageCues(Record):
    """The `declared_*` cues are from the page's properties, and the others from its text.

    Each inferred cue is paired with its role. `options` are command-line options that stand alone.
    A quote is the words of a message, with the number of specific ones. `words` is the start of
    the text, joined with spaces. `title_terms` maps each term of the title to its weight.
    `symptoms` are the names in the code spans that describe the problem.
    """

    path: str
    project: str
    is_rule: bool
    declared_paths: list[str]
    declared_commands: list[list[str]]
    declared_errors: list[str]
    paths: list[tuple[str, int]]
    commands: list[tuple[list[str], int]]
    options: list[tuple[str, int]]
    quotes: list[tuple[list[bytes], int]]
    words: bytes
    title_terms: dict[bytes, float]
    symptoms: list[str]


class Command:
    """The simple command `words`, divided into its `program`, `options` and `operands`."""

    def __init__(self, words: list[str]) -> None:
        self.program = words[0]
        self.options: set[str] = set()
        self.operands: list[str] = []
        # An operand that follows an option may be that option's value.
        self._follows_option: list[bool] = []
        for index, word in enumerate(words[1:]):
            previous = words[index]
            if word.startswith("-") and word.strip("-"):
                self.options.update((word, word.partition("=")[0]))
            elif self.operands or word != "run" or self.program not in _SCRIPT_RUNNERS:
                self.operands.append(word)
                self._follows_option.append(previous.startswith("-") and "=" not in previous)

    def list_subcommands(self) -> list[str]:
        """Return up to two operands that precede every option and are no paths."""
        pairs = zip(self.operands[:2], self._follows_option, strict=False)
        is_subcommand = [not follows and "/" not in operand for operand, follows in pairs]
        return self.operands[: [*is_subcommand, False].index(False)]

    def list_free_operands(self) -> list[str]:
        """Return the operands that cannot be the value of an option."""
        pairs = zip(self.operands, self._follows_option, strict=True)
        return [operand for operand, follows_option in pairs if not follows_option]

    def list_anchors(self) -> list[str]:
        """Return the program, alone and with each of the operands that may be its subcommand."""
        return [self.program, *[f"{self.program} {operand}" for operand in self.operands[:4]]]

    def get_anchor(self) -> str:
        """Return a value that `list_anchors` has for every command that matches this cue."""
        subcommands = self.list_subcommands()
        is_literal = subcommands and not path_globs.has_wildcard(subcommands[0])
        return self.list_anchors()[1 if is_literal else 0]

    def has_option(self, option: str) -> bool:
        """Return whether `option` is given, also in a group: `-am` has `-a`; `-fr` has `-rf`."""
        if option in self.options or option.startswith("--"):
            return option in self.options
        groups = [word for word in self.options if word[1:].isalpha() and len(word) <= 5]
        return set(option[1:]) <= set("".join(groups))

    def count_leading_operands(self, cue: Command) -> int:
        """Return how many operands of `cue` start the operands, apart from the options' values."""
        count = 0
        for operand, follows_option in zip(self.operands, self._follows_option, strict=True):
            if count == len(cue.operands):
                break
            if path_globs.is_name_match(cue.operands[count], operand):
                count += 1
            elif not follows_option:
                break
        return count

    def has_prefix(self, cue: Command) -> bool:
        """Return whether this command starts as `cue` does. Options may be in any position."""
        return (
            self.program == cue.program
            and self.count_leading_operands(cue) == len(cue.operands)
            and all(map(self.has_option, cue.options))
        )

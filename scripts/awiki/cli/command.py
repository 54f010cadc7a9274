"""The argument parser of every command, and the runner that prints an error as one line."""

import argparse
import os
import re
import sys
import warnings

from awiki.cli.output import print_warning
from awiki.core import platform
from awiki.core.errors import EXIT_INTERRUPTED, AwikiError, describe_error

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# The exit status that a shell reports after SIGPIPE.
_EXIT_BROKEN_PIPE = 141
# argparse looks each message up in gettext, which takes 2 ms, although awiki has no translations.
vars(argparse)["_"] = str


class Arguments(argparse.Namespace):
    def to_keywords(self, *excluded: str) -> dict[str, Any]:
        """Return keyword arguments for an operation: all but `excluded`, `vault` and `json`."""
        excluded = ("vault", "json", *excluded)
        return {name: value for name, value in vars(self).items() if name not in excluded}


class Parser(argparse.ArgumentParser):
    """The parser of the command `name`, with `--vault` and, if `json` is true, `--json`.

    `doc` is the script's docstring, whose first line is the summary. `text` is the name of a
    positional list of free-text words, which may start with a dash unless a letter follows it.
    """

    def __init__(
        self, name: str, doc: str | None, example: str, *, json: bool = True, text: str = ""
    ) -> None:
        super().__init__(
            prog=f"awiki {name}",
            description=doc,
            epilog="example:\n  " + example.replace("\n", "\n  "),
            # Without `width`, argparse imports shutil to get the terminal's size, which takes 2 ms.
            formatter_class=lambda prog: argparse.RawDescriptionHelpFormatter(prog, width=96),
            allow_abbrev=False,
        )
        self.summary = (doc or "").partition("\n")[0]
        self._text_argument = text
        self.add_argument("--vault", metavar="NAME|PATH", help="the vault to use")
        if json:
            self.add_argument("--json", action="store_true", help="print the result as JSON")

    def parse_arguments(self, argv: list[str]) -> Arguments:
        """Parse `argv`, in which options and positional arguments may be interleaved."""
        args, unparsed = self.parse_known_args(argv, Arguments())
        if not unparsed:
            return args
        if not self._text_argument:
            return self.parse_intermixed_args(argv, Arguments())
        words = getattr(args, self._text_argument)
        words += unparsed
        # A word such as `-Werror` is text if it is the only one.
        short_option = r"-[A-Za-z]\S*" if len(words) > 1 else r"-[A-Za-z]"
        for word in unparsed:
            if re.fullmatch(rf"--[^\W\d_].*|{short_option}", word):
                self.error(f"there is no option {word}; to use it as text, put -- before it")
        return args

    def list_completions(self, previous_word: str) -> list[str]:
        """Return the shell completions that may follow `previous_word`.

        After an option that takes a value, these are its choices. Otherwise they are the visible
        options and the choices of the positional arguments.
        """
        completions: list[str] = []
        for action in self._actions:
            if previous_word in action.option_strings and action.nargs != 0:
                return list(action.choices or ())
            if action.help != argparse.SUPPRESS:
                completions += action.option_strings or action.choices or ()
        return completions

    def define_main(self, handler: Callable[[Arguments], int]) -> Callable[[list[str]], int]:
        """Decorate `handler` as the script's `main(argv)`, which returns the exit status."""

        def main(argv: list[str]) -> int:
            platform.configure_output_streams()
            warnings.showwarning = _show_warning
            try:
                exit_status = handler(self.parse_arguments(argv))
                sys.stdout.flush()
            except BrokenPipeError:
                # The flush at exit would raise the error again.
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                return _EXIT_BROKEN_PIPE
            except (AwikiError, OSError) as error:
                from awiki.core import error_log

                error_log.log_background_error(error)
                print_warning(describe_error(error))
                return error.status if isinstance(error, AwikiError) else 1
            except KeyboardInterrupt:
                return EXIT_INTERRUPTED
            return exit_status

        return main


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print_warning(str(message))


def parse_positive_int(text: str) -> int:
    """Parse `text` as a positive integer, capped so that arithmetic on it fits in 64 bits."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")
    return min(int(text), sys.maxsize >> 8)


def parse_comma_list(text: str) -> list[str]:
    """Parse `text`, such as `a, b`, as a list of non-empty strings."""
    return [item.strip() for item in text.split(",") if item.strip()]

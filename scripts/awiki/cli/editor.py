"""Edits text in the user's editor."""

import os
import tempfile
from collections.abc import Callable

from awiki.core import files, platform, process
from awiki.core.errors import AwikiError, describe_error


def edit_text[Result](text: str, save_text: Callable[[str], Result]) -> Result:
    """Open a temporary copy of `text` in the editor, and return `save_text(edited_text)`.

    If the editor or `save_text` fails, the copy is kept and the error names its path.
    """
    # As in git, the variable holds a shell command line, such as `code --wait`.
    command_line = os.environ.get("VISUAL") or os.environ.get("EDITOR") or platform.DEFAULT_EDITOR
    descriptor, path = tempfile.mkstemp(prefix="awiki-", suffix=".md")
    with open(descriptor, "wb") as file:
        file.write(text.encode())
    try:
        if process.run_interactive(platform.build_shell_command(command_line, path)):
            raise AwikiError(f"the editor ({command_line}) failed; set $EDITOR, or use --file")
        result = save_text(files.read_text(path) or "")
    except (AwikiError, OSError) as error:
        raise AwikiError(f"{describe_error(error)}. Your text is in {path}") from None
    os.unlink(path)
    return result

"""The launcher script that is the installed `awiki` command, and its symlinks in ~/.local/bin.

Windows has neither `#!` nor unprivileged symlinks, so there each is a copy of the package's
`awiki.exe`, which holds the absolute path of its interpreter.
"""

import contextlib
import filecmp
import os
import re
import shutil

from awiki.core import app_directories, files, platform, templates
from awiki.hosts import invocation
from awiki.maintenance.setup import environment

COMMAND_NAMES = ("awiki", "aw")
_LAUNCHER_NAME = f"awiki{platform.EXECUTABLE_SUFFIX}"
# Linux before 5.1 truncates a longer `#!` line.
_MAX_SHEBANG_BYTES = 127


def get_launcher_path() -> str:
    return os.path.join(app_directories.get_data_directory(), "bin", _LAUNCHER_NAME)


def _build_shebang(interpreter: str) -> str:
    """Return the first line or lines of a script that `interpreter` runs in isolated mode."""
    line = f"#!{interpreter} -IS"
    if len(os.fsencode(line)) <= _MAX_SHEBANG_BYTES and not any(map(str.isspace, interpreter)):
        return line
    # `#!` has no quoting. The shell runs the second line; Python parses it as string literals.
    escaped_path = re.sub(r'(["$`\\])', r"\\\1", interpreter)
    return f'#!/bin/sh\n"exec" "{escaped_path}" "-IS" "$0" "$@"'


def _build_launcher() -> bytes:
    if platform.IS_WINDOWS:
        directory = os.path.dirname(environment.get_interpreter_path())
        with open(os.path.join(directory, _LAUNCHER_NAME), "rb") as file:
            return file.read()
    text = templates.render_template(
        "hosts/launcher.txt",
        start=_build_shebang(environment.get_interpreter_path()),
        packages=repr(environment.find_site_packages()),
    )
    return os.fsencode(text)


def write_launcher() -> None:
    """Write the launcher, and update the copies of it."""
    content = _build_launcher()
    os.makedirs(os.path.dirname(get_launcher_path()), exist_ok=True)
    for path in {*map(os.path.realpath, (*_list_links(), get_launcher_path()))}:
        files.replace_file(path, content, 0o755)


def _is_launcher(path: str) -> bool:
    if platform.IS_WINDOWS:
        paths = path, get_launcher_path()
        return all(map(os.path.isfile, paths)) and filecmp.cmp(*paths, shallow=False)
    return os.path.realpath(path) == os.path.realpath(get_launcher_path())


def _list_links() -> list[str]:
    return list(filter(_is_launcher, map(invocation.get_user_bin_path, COMMAND_NAMES)))


def has_name_conflict(name: str) -> bool:
    """Return whether `name` in ~/.local/bin is another package's command."""
    link_path = invocation.get_user_bin_path(name)
    return os.path.lexists(link_path) and not _is_launcher(link_path)


def create_link(name: str) -> None:
    """Link `name` in ~/.local/bin to the launcher, unless that path exists."""
    link_path = invocation.get_user_bin_path(name)
    if not os.path.lexists(link_path):
        os.makedirs(os.path.dirname(link_path), exist_ok=True)
        (shutil.copyfile if platform.IS_WINDOWS else os.symlink)(get_launcher_path(), link_path)


def get_shell_command() -> str:
    """Return what the user types to run the launcher: a name on `PATH`, else a quoted path."""
    names_on_path = [
        name for name in COMMAND_NAMES if (path := shutil.which(name)) and _is_launcher(path)
    ]
    paths = map(platform.make_shell_neutral, (*_list_links(), get_launcher_path()))
    return invocation.join_command([*names_on_path, *paths][:1], invocation.POWERSHELL)


def list_installed_paths() -> list[str]:
    """Return those of the symlinks, the launcher's directory and the environment that exist."""
    directories = (os.path.dirname(get_launcher_path()), environment.get_environment_directory())
    return [*_list_links(), *filter(os.path.isdir, directories)]


def remove_installation() -> None:
    for path in list_installed_paths():
        is_directory = os.path.isdir(path) and not os.path.islink(path)
        (shutil.rmtree if is_directory else os.unlink)(path)
    with contextlib.suppress(OSError):
        os.rmdir(app_directories.get_data_directory())

"""The private Python environment that holds the installed awiki."""

import contextlib
import importlib
import os
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterator

from awiki.core import app_directories, platform, process
from awiki.core.errors import AwikiError
from awiki.maintenance.setup import bundle

_PACKAGE_SOURCES = ("pyproject.toml", "README.md", "scripts", "skills", "templates")
_MAX_ERROR_LINES = 6
# Each extra, and a package whose presence shows that the extra is installed.
EXTRA_PACKAGES = {"semantic": "onnxruntime", "server": "mcp", "office": "mammoth"}
# onnxruntime has no build for a later Python.
_SEMANTIC_PYTHON_VERSION = "3.14"


def get_environment_directory() -> str:
    return os.path.join(app_directories.get_data_directory(), "env")


def get_interpreter_path() -> str:
    return platform.get_venv_python(get_environment_directory())


def find_site_packages() -> str:
    """Return the environment's site-packages directory, or "" if there is no environment."""
    return platform.find_venv_packages(get_environment_directory())


def add_site_packages_to_path() -> None:
    """Make the environment's packages, such as PyYAML, importable in this process."""
    site_packages = find_site_packages()
    if site_packages and site_packages not in sys.path:
        sys.path.append(site_packages)
    importlib.invalidate_caches()


def check_sqlite() -> None:
    """Raise AwikiError unless this interpreter has SQLite with FTS5."""
    hint = "name another Python in AWIKI_PYTHON, such as one from python.org or uv"
    try:
        import sqlite3
    except ImportError:
        raise AwikiError(f"{sys.executable} has no SQLite; {hint}") from None
    try:
        with contextlib.closing(sqlite3.connect(":memory:")) as database:
            database.execute("CREATE VIRTUAL TABLE probe USING fts5(text)")
    except sqlite3.OperationalError:
        raise AwikiError(f"the SQLite of {sys.executable} lacks FTS5; {hint}") from None


def _run_command(purpose: str, *command: str) -> str:
    """Return the output of `command`. If it fails, raise an AwikiError that names `purpose`."""
    # With these variables set, pip would count packages outside the environment as installed.
    excluded_names = ("PYTHONPATH", "PYTHONHOME")
    env = {name: value for name, value in os.environ.items() if name not in excluded_names}
    result = process.run_program(command, env=env, merge_stderr=True)
    output = result.stdout.decode(errors="replace").strip()
    if result.returncode:
        output_tail = "\n".join(output.splitlines()[-_MAX_ERROR_LINES:])
        raise AwikiError(
            f"could not {purpose}; fix this error and run install.sh again:\n{output_tail}"
        )
    return output


def _probe_command(*command: str) -> str:
    """Return the output of `command`, or "" if it is missing or fails."""
    try:
        return _run_command("probe a program", *command)
    except AwikiError, OSError:
        return ""


def _get_python_version(interpreter: str, required_module: str = "sqlite3") -> str:
    """Return `interpreter`'s version as "3.14", or "" if it cannot import `required_module`."""
    code = f"import sys, {required_module}; print('%d.%d' % sys.version_info[:2])"
    return _probe_command(interpreter, "-I", "-c", code)


def list_installed_extras() -> set[str]:
    site_packages = find_site_packages()
    return {
        extra
        for extra, package in EXTRA_PACKAGES.items()
        if site_packages and os.path.isdir(os.path.join(site_packages, package))
    }


def _list_semantic_interpreters() -> Iterator[str]:
    yield sys.executable
    if not os.environ.get("AWIKI_PYTHON"):
        yield f"python{_SEMANTIC_PYTHON_VERSION}"
        yield _probe_command("uv", "python", "find", "--system", _SEMANTIC_PYTHON_VERSION)


def find_interpreter(extras: Collection[str]) -> str:
    """Return the Python to base the environment on, for which all of `extras` have builds."""
    if "semantic" not in extras:
        return sys.executable
    for interpreter in filter(None, _list_semantic_interpreters()):
        if _get_python_version(interpreter) == _SEMANTIC_PYTHON_VERSION:
            # A version manager's shim may start another Python in another directory.
            return _probe_command(interpreter, "-I", "-c", "import sys; print(sys.executable)")
    raise AwikiError(
        f"the semantic extra needs Python {_SEMANTIC_PYTHON_VERSION}, the latest that onnxruntime "
        "supports; install it, or name it in AWIKI_PYTHON"
    )


@contextlib.contextmanager
def _replace_environment(interpreter: str, uv: str | None) -> Iterator[None]:
    """Create a new environment from `interpreter`, and restore the old one if the block fails.

    An environment holds its own absolute path, so it cannot be built elsewhere and moved in.
    """
    backup_directory = f"{get_environment_directory()}.old"
    if os.path.isdir(get_environment_directory()):
        shutil.rmtree(backup_directory, ignore_errors=True)
        os.rename(get_environment_directory(), backup_directory)
    try:
        venv_command = [uv, "venv", "--python", interpreter] if uv else [interpreter, "-m", "venv"]
        _run_command("create a Python environment", *venv_command, get_environment_directory())
        yield
    except BaseException:
        shutil.rmtree(get_environment_directory(), ignore_errors=True)
        if os.path.isdir(backup_directory):
            os.rename(backup_directory, get_environment_directory())
        raise
    shutil.rmtree(backup_directory, ignore_errors=True)


def install_package(interpreter: str, extras: Collection[str]) -> None:
    """Install this clone with `extras`, in an environment of `interpreter`'s version."""
    uv = shutil.which("uv")
    if uv:
        install_command = [
            uv,
            "pip",
            "install",
            "--python",
            get_interpreter_path(),
            "--reinstall-package",
            "awiki",
        ]
    else:
        install_command = [get_interpreter_path(), "-m", "pip", "install"]
    # The environment is unusable if its base interpreter was removed,
    # or if uv created it (without pip) and was removed.
    installed_version = _get_python_version(get_interpreter_path(), "sqlite3" if uv else "pip")
    with contextlib.ExitStack() as stack:
        if installed_version != _get_python_version(interpreter):
            stack.enter_context(_replace_environment(interpreter, uv))
        # A build in the clone would leave artifacts there and package those of earlier builds.
        source = stack.enter_context(tempfile.TemporaryDirectory())
        bundle.copy_shipped_files(_PACKAGE_SOURCES, source)
        requirement = f"{source}[{','.join(sorted(extras))}]" if extras else source
        _run_command("install awiki and its dependencies", *install_command, requirement)
    library_directory = os.path.join(find_site_packages(), "awiki")
    _run_command(
        "compile awiki", get_interpreter_path(), "-I", "-m", "compileall", "-q", library_directory
    )

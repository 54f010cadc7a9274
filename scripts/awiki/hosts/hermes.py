"""Hermes, in which each profile has a separate home directory."""

import os

from awiki.core import app_directories, platform
from awiki.core.errors import NotFoundError, UsageError
from awiki.hosts.host import (
    ACTION_CONTEXT,
    ACTION_STORE,
    ACTION_SWEEP,
    Host,
    McpConfig,
    resolve_directory,
)


def _get_default_home() -> str:
    if platform.IS_WINDOWS:
        return os.path.join(resolve_directory("AppData/Local", "LOCALAPPDATA"), "hermes")
    return resolve_directory(".hermes")


def resolve_profile_home(profile: str | None, path: str | None) -> str | None:
    """Return the home of `profile` (--profile) or `path` (--hermes-home); None without either."""
    if profile is None:
        return None if path is None else app_directories.expand_path(path)
    if profile in ("", ".", "..") or os.path.basename(profile) != profile:
        raise UsageError(f"{profile!r} is not a profile name; for a directory, use --hermes-home")
    if profile == "default":
        return _get_default_home()
    home = os.path.join(_get_default_home(), "profiles", profile)
    if not os.path.isdir(home):
        raise NotFoundError(f"{home} does not exist; run `hermes profile create {profile}` first")
    return home


def build_host(home: str | None = None) -> Host:
    """Return the record of the profile in `home`, by default the one that Hermes would use."""
    home = home or resolve_directory(_get_default_home(), "HERMES_HOME")
    config_path = os.path.join(home, "config.yaml")
    return Host(
        name="hermes",
        title="Hermes",
        home=home,
        env_variables=["HERMES_HOME"],
        user_skill_directories=[os.path.join(home, "skills")],
        project_skill_directories=[],
        skill_call_format="/{}",
        hooks_path=config_path,
        hooks_format="yaml",
        # on_session_end fires after every turn; on_session_finalize fires at exit.
        events=[
            ("pre_llm_call", ACTION_CONTEXT),
            ("on_session_start", ACTION_SWEEP),
            ("on_session_finalize", ACTION_STORE),
        ],
        mcp_config=McpConfig(config_path, "mcp_servers"),
        list_manual_steps=lambda _: [
            "allow the hooks when Hermes asks, or start it once with --accept-hooks"
        ],
    )

"""Builds the model backend from machine settings only, because a vault's may be untrusted."""

import json
import os
import shutil
from collections.abc import Callable

from awiki.core import app_directories, exclusions, files, platform, process, templates
from awiki.core.errors import AwikiError
from awiki.curation.llm import chunker, errors
from awiki.curation.llm.json_schema import JsonSchema
from awiki.vault.settings import get_machine_setting

# Takes a prompt and the schema of the reply, and returns the reply's text.
type Backend = Callable[[str, JsonSchema], str]

_CLAUDE_OPTIONS = ["-p", "--safe-mode", "--tools", "", "--no-session-persistence"]


def create_backend(job_kind: str = "") -> Backend:
    """Return the backend for jobs of `job_kind`. Raises AwikiError if its settings are invalid."""
    model_name = str(
        get_machine_setting("model.jobs").get(job_kind) or get_machine_setting("model.name")
    )
    factories = {
        "claude-p": _create_claude_backend,
        "local-openai": _create_openai_backend,
        "command": _create_command_backend,
    }
    backend_name = get_machine_setting("model.backend")
    if backend_name not in factories:
        raise AwikiError("no model is set up; see `awiki config set model.backend`")
    return factories[backend_name](model_name, get_machine_setting("model.timeout"))


def get_program_name() -> str:
    """Return the program that the backend starts, as written in the settings, or ""."""
    executable: str = get_machine_setting("model.command").strip().partition(" ")[0]
    return {"claude-p": "claude", "command": executable}.get(
        get_machine_setting("model.backend"), ""
    )


def _render_system_prompt(schema: JsonSchema) -> str:
    return templates.render_template("prompts/worker/rules.md", schema=json.dumps(schema))


def _require_setting(key: str) -> str:
    value: str = get_machine_setting(key).strip()
    if not value:
        raise AwikiError(f"this model.backend needs {key}; run `awiki config set {key} VALUE`")
    return value


def _parse_command_line(command_line: str) -> list[str]:
    """Split `command_line` as a shell does, and resolve its program to an absolute path."""
    try:
        executable, *arguments = platform.split_command_line(command_line)
    except ValueError as error:
        raise AwikiError(f"model.command does not parse: {error}") from None
    path = shutil.which(os.path.expanduser(executable))
    if not path:
        raise AwikiError(f"there is no program {executable}; put its full path in model.command")
    return [os.path.abspath(path), *arguments]


def _create_claude_backend(model_name: str, timeout: int) -> Backend:
    command_line = get_machine_setting("model.command").strip()
    # model.command may be left over from the `command` backend and name another program.
    is_claude = os.path.basename(command_line.strip("'\"")) == "claude"
    command = [*_parse_command_line(command_line if is_claude else "claude"), *_CLAUDE_OPTIONS]
    command += [f"--model={model_name}"] if model_name else []
    return lambda prompt, schema: run_model_program(
        [*command, "--system-prompt", _render_system_prompt(schema)], prompt, timeout
    )


def _create_command_backend(model_name: str, timeout: int) -> Backend:
    arguments = _parse_command_line(_require_setting("model.command"))
    command = [argument.replace("{model}", model_name) for argument in arguments]
    return lambda prompt, schema: run_model_program(
        command, f"{_render_system_prompt(schema)}\n{prompt}", timeout
    )


def _create_openai_backend(model_name: str, timeout: int) -> Backend:
    base_url = _require_setting("model.base_url")
    if not base_url.startswith(("http://", "https://")):
        raise AwikiError("model.base_url must be an HTTP URL, such as http://127.0.0.1:8080/v1")
    key_variable = get_machine_setting("model.api_key_env")
    api_key = os.environ.get(key_variable, "").strip()
    if key_variable and not api_key:
        # The message omits the name, in case the user put the key itself in the setting.
        raise AwikiError("the variable that model.api_key_env names is not set")

    def call_model(prompt: str, schema: JsonSchema) -> str:
        from awiki.curation.llm import openai_client

        json_schema = {"name": "reply", "strict": True, "schema": schema}
        request = {
            "model": model_name or "default",
            "messages": [
                {"role": "system", "content": _render_system_prompt(schema)},
                {"role": "user", "content": prompt},
            ],
            "response_format": {"type": "json_schema", "json_schema": json_schema},
        }
        try:
            return openai_client.request_completion(base_url, api_key, request, timeout)
        except errors.PromptTruncatedError as error:
            if chunker.lower_chunk_limit(prompt, error.token_count):
                raise errors.ChunkLimitLoweredError from error
            raise

    return call_model


# The program's descendants inherit these variables, which make awiki's hooks do nothing.
_DISABLE_HOOKS_VARIABLES = {"AWIKI_MODEL_CALL": "1", "AWIKI_AUTO_CONTEXT": "0"}
_MAX_LAST_LINE_BYTES = 4096


def run_model_program(command: list[str], prompt: str, timeout: int) -> str:
    """Return the stdout of `command` for `prompt`, or fail after `timeout` seconds.

    No process that `command` starts outlives the call.
    """
    try:
        result = process.run_supervised(
            command,
            stdin=prompt.encode(errors="replace"),
            cwd=_create_working_directory(),
            env={**os.environ, **_DISABLE_HOOKS_VARIABLES},
            timeout=timeout,
            max_output_bytes=errors.MAX_REPLY_BYTES,
        )
    except process.ProgramTimeoutError:
        raise errors.create_timeout_error(timeout) from None
    except process.OutputTooLargeError:
        raise errors.create_size_limit_error() from None
    except OSError as error:
        raise errors.ModelUnavailableError(f"{command[0]}: {error.strerror}") from None
    if result.returncode:
        detail = _format_last_line(result.stderr) or _format_last_line(result.stdout) or "no output"
        raise errors.ModelUnavailableError(
            f"{command[0]} exited with {result.returncode}: {detail}"
        )
    return result.stdout.decode(errors="replace")


def _create_working_directory() -> str:
    """Return a directory outside any project, marked so that sync skips transcripts made in it."""
    directory = files.create_private_directory(
        os.path.join(app_directories.get_state_directory(), "model-calls")
    )
    files.write_private_file(os.path.join(directory, exclusions.MARKER_FILE), b"", durable=False)
    return directory


def _format_last_line(output: bytes) -> str:
    tail = output[-_MAX_LAST_LINE_BYTES:].decode(errors="replace")
    return errors.format_excerpt(tail.strip().rpartition("\n")[2])

"""Sends hook events to `awiki context`, as Claude Code does."""

import json
import re


class HookClient:
    """The hooks of a conversation in the repository `directory`. Each method returns their text."""

    def __init__(self, cli, directory, **fields):
        self.cli, self.directory, self.fields = cli, directory, fields
        (directory / ".git").mkdir(parents=True, exist_ok=True)

    def save_page(self, title, text, *options):
        """Save a page of this project, unless `options` say otherwise, and return its path."""
        scope = () if "--global" in options else ("--project", self.directory.name)
        return self.cli.json("save", f"--title={title}", *scope, *options, stdin=text)["path"]

    def send_event(self, name, *options, **fields):
        payload = {"hook_event_name": name, "cwd": str(self.directory), **self.fields, **fields}
        options = options or ("--output-format", "plain")
        return self.cli("context", *options, stdin=json.dumps(payload)).stdout

    def send_prompt(self, prompt, **fields):
        return self.send_event("UserPromptSubmit", prompt=prompt, **fields)

    def send_edit(self, path, text="x = 1", **fields):
        arguments = {"file_path": str(self.directory / path), "new_string": text}
        return self.send_event("PreToolUse", tool_name="Edit", tool_input=arguments, **fields)

    def send_command(self, command, name="PreToolUse", **fields):
        return self.send_event(name, tool_name="Bash", tool_input={"command": command}, **fields)

    def send_failure(self, error, command="make", **fields):
        return self.send_command(command, "PostToolUseFailure", error=error, **fields)

    def send_success(self, command, **fields):
        return self.send_command(command, "PostToolUse", tool_response={"stdout": ""}, **fields)


def list_offered_paths(text):
    return re.findall(r"(?m)^- (\S+\.md) ", text)


def retry_until_output(run_hook):
    """Return the first output of `run_hook()`, which is silent if a busy machine times it out."""
    return next(filter(None, (run_hook() for _ in range(8))), "")

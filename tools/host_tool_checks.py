"""A scripted conversation in which a real host edits, runs commands and starts a subagent."""

from pathlib import Path

from host_programs import HostProgram
from mock_model import Json, Reply, ToolCall, extract_text

PROJECT = "harbor"
PROMPT = "Carry out the harbor chores"
SUBAGENT_PROMPT = "Carry out the delegated errand"
# By check: the options of `save`, and the page's text, which no prompt or command contains.
PAGES = {
    "edit": (["--path=*.tide"], "Each gauge reading needs its datum."),
    "command": (["--command=touch buoy"], "Moorings are inspected every spring."),
    "failure": (["--error=lantern quota exceeded"], "Ask the keeper for more oil."),
    "subagent rules": (["--type=rule"], "Spell out nautical abbreviations."),
}
_CHECK_SCRIPT = "test -e ready || { echo 'error: not ready'; exit 1; }\n"
_FAILING_SCRIPT = "echo 'error: lantern quota exceeded' >&2; exit 3\n"


class ToolScenario:
    """The model's script for `program`, which runs in `directory`."""

    def __init__(self, program: HostProgram, directory: Path) -> None:
        self.program = program
        (directory / "check.sh").write_text(_CHECK_SCRIPT)
        (directory / "light.sh").write_text(_FAILING_SCRIPT)
        commands = ["touch buoy", "sh light.sh", *["sh check.sh"] * 2, "touch ready", "sh check.sh"]
        self.calls = [self.build_edit(directory / "north.tide"), *map(self.build_command, commands)]
        if query := program.subagent_tool_query:
            self.calls.append(ToolCall(program.tool_search_tool, {"query": query}))
        if program.subagent_call:
            self.calls.append(program.subagent_call(SUBAGENT_PROMPT))
        if program.subagent_wait_seconds:
            self.calls.append(self.build_command(f"sleep {program.subagent_wait_seconds}"))
        self.parent_texts: list[str] = []
        self.subagent_texts: list[str] = []

    def build_command(self, command: str) -> ToolCall:
        tool, parameter = self.program.shell_tool
        return ToolCall(tool, {parameter: command, "description": "Run it"})

    def build_edit(self, path: Path) -> ToolCall:
        if not self.program.write_tool:
            patch = f"*** Begin Patch\n*** Add File: {path.name}\n+4.2\n*** End Patch"
            return self.build_command(f"apply_patch <<'END'\n{patch}\nEND")
        tool, path_parameter, text_parameter = self.program.write_tool
        return ToolCall(tool, {path_parameter: str(path), text_parameter: "4.2\n"})

    def generate_reply(self, request: Json) -> Reply:
        text = extract_text(request)
        if PROMPT not in text:
            self.subagent_texts.append(text)
            return self.build_command("touch buoy") if len(self.subagent_texts) == 1 else "Done."
        self.parent_texts.append(text)
        index = len(self.parent_texts) - 1
        return self.calls[index] if index < len(self.calls) else "Done."

    def find_first_request(self, text: str) -> int:
        """Return the number of calls after which `text` first reached the model, or -1."""
        return next((i for i, request in enumerate(self.parent_texts) if text in request), -1)

    def list_results(self) -> dict[str, bool]:
        results = {
            name: self.find_first_request(PAGES[name][1]) == call_count
            for call_count, name in enumerate(("edit", "command", "failure"), 1)
        }
        results["suggestion"] = self.find_first_request("passed after failing") == 7
        if self.program.subagent_call:
            first_text, last_text = (
                "".join(self.subagent_texts[:1]),
                "".join(self.subagent_texts[-1:]),
            )
            results["subagent rules"] = PAGES["subagent rules"][1] in first_text
            results["subagent command"] = PAGES["command"][1] in last_text
        return results

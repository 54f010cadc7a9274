import json
import random

import pytest

from awiki.core import path_globs, shell_commands
from awiki.hosts import protocol
from awiki.search.cues import terms
from awiki.search.cues.page_cues import Command

PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n-old\n+new\n*** Add File: b.py\n*** End Patch"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("a 1 | b 'x; y' && c 2>&1 >out", ["a 1", "b x; y", "c"]),
        ("X=1 timeout 9 .venv/bin/pytest -q", ["timeout 9 .venv/bin/pytest -q", "pytest -q"]),
        ("bash -lc 'a; b'", ["bash -lc a; b", "a", "b"]),
        ("cat <<-'END' > f\nrm x\nEND\nls # rm y", ["cat", "ls"]),
        ('echo "$(date -u)"', ["echo $(date -u)", "date -u"]),
        ("if true; then ./run \\\n now; fi", ["true", "run now", "fi"]),
        ("python3.14 -m pip list", ["python -m pip list", "pip list"]),
    ],
)
def test_split_commands(line, expected):
    assert list(map(" ".join, shell_commands.split_commands(line))) == expected


@pytest.mark.parametrize(
    ("cue", "line", "expected"),
    [
        ("git push --force", "git -C repo push origin main --force", True),
        ("git push --force", "git push --force-with-lease", False),
        ("git push", "git stash push", False),
        ("rm -rf", "rm -f -r x", True),
        ("npm run build", "npm run build -- --watch", True),
        ("make deploy*", "make deploy-eu", True),
        ("python manage.py migrate", "python3 manage.py migrate app", True),
    ],
)
def test_command_prefix(cue, line, expected):
    cue, command = (Command(shell_commands.split_commands(text)[0]) for text in (cue, line))
    assert command.has_prefix(cue) == expected
    assert not expected or cue.get_anchor() in command.list_anchors()


@pytest.mark.parametrize(
    ("glob", "path", "expected"),
    [
        ("*.py", "a/b.py", True),
        ("src/*.py", "src/a/b.py", False),
        ("src/**/*.py", "src/b.py", True),
        ("src/*.py", "x/src/b.py", False),
        ("./docs/", "docs/a/b.md", True),
        ("migrations", "app/migrations/1.sql", True),
        ("app/[id].tsx", "app/[id].tsx", True),
        ("v[0-9]?.[!c]", "v12.h", True),
        ("**", "a", True),
        ("*a" * 40 + "b", "a" * 200, False),
    ],
)
def test_path_glob(glob, path, expected):
    assert path_globs.is_path_match(glob, path) == expected
    assert not expected or terms.get_path_anchor(glob) in terms.list_path_anchors(path)


def test_any_text_parses():
    generator = random.Random(0)
    tokens = [*"'\"\\`$(){}[]<>|&;#*?-=/ \n\0é", "<<", "$(", "sudo ", "bash -c ", "a", "2"]
    for _ in range(3000):
        text = "".join(generator.choices(tokens, k=generator.randrange(12)))
        for words in shell_commands.split_commands(text):
            assert Command(words).get_anchor().startswith(words[0])
        for glob in path_globs.expand_braces(text):
            if path_globs.is_path_match(glob, "a/a"):
                assert terms.get_path_anchor(glob) in terms.list_path_anchors("a/a")


def parse_call(name, tool_name, tool_input, **fields):
    fields |= {"hook_event_name": name, "tool_name": tool_name, "tool_input": tool_input}
    return protocol.parse_event(json.dumps(fields).encode()).tool_call


@pytest.mark.parametrize(
    ("tool_name", "arguments", "paths"),
    [
        ("apply_patch", {"command": PATCH}, ["a.py", "b.py"]),
        ("MultiEdit", {"file_path": "a.py", "edits": [{"new_string": "new"}]}, ["a.py"]),
        ("write", {"filePath": "a.py", "content": "new"}, ["a.py"]),
        ("edit", {"path": "a.py", "edits": [{"newText": "new"}]}, ["a.py"]),
    ],
)
def test_edits_of_each_host(tool_name, arguments, paths):
    call = parse_call("PreToolUse", tool_name, arguments)
    assert (call.paths, call.new_text, call.command) == (paths, "new", "")


@pytest.mark.parametrize(
    ("result", "exit_status"),
    [
        ({"tool_response": {"stdout": "boom\nExit Code: 1"}}, 0),
        ({"tool_response": {"llmContent": "Output: boom\nExit Code: 3"}}, 3),
        ({"tool_response": {"output": "boom", "exit_code": 2}}, 2),
        ({"tool_result": {"text_result_for_llm": "boom <x completed with exit code 2>"}}, 2),
        ({"tool_output": '{"exitCode": 4, "stderr": "boom"}', "cursor_version": "3"}, 4),
        ({"tool_response": "boom"}, None),
    ],
)
def test_results_of_each_host(result, exit_status):
    call = parse_call("PostToolUse", "Bash", {"command": "make"}, **result)
    assert (call.exit_status, "boom" in call.output) == (exit_status, exit_status != 0)


def test_reading_a_file_is_no_call():
    assert parse_call("PreToolUse", "Read", {"file_path": "a.py"}) is None

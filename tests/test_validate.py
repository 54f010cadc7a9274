"""Tests of tools/validate.py, on a small repository with one error at a time."""

import subprocess

import pytest

import reference
import validate

VALID_SKILL = "---\nname: tidy-up\ndescription: Tidies notes. Use when asked to.\n---\n\nDo it.\n"


@pytest.fixture
def repository(directory):
    subprocess.run(["git", "init", "--quiet", directory.root], check=True)
    directory.write(reference.REFERENCE_PATH, reference.render_reference())
    directory.write("skills/tidy-up/SKILL.md", VALID_SKILL)
    directory.write("docs/first use.md", "# Set up `awiki`\n\n```sh\n# A comment\n```\n")
    return directory


def list_problems(repository):
    return list(validate.check_repository(repository.root.resolve()))


def test_valid_repository_and_help_examples_pass(repository, capsys):
    repository.write(
        "README.md",
        """\
See [set-up](docs/first%20use.md#set-up-awiki), [a site](https://example.org) and `[a](b)`.
Use `awiki save`, `awiki search QUERY [--limit N]`, `awiki show <page>` or `awiki COMMAND --help`.

```sh
$ echo "two
lines" | awiki --vault ~/wiki save --title 'C++ tips' \\
    --json 2>/dev/null  # it's saved
awiki save --title T <<'END'
awiki isn't a command here
END
```
""",
    )
    assert validate.main(repository.root.resolve()) == 0, capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("\n[a](docs/gone.md)", "matches no file"),
        ("\n[a](../home)", "matches no file"),
        ("\n[a](<docs/first use.md#a-comment>)", "matches no heading"),
        ("\nRun `awiki serach pools`.", "unknown command serach"),
        ("\nRun `awiki show --outlien`.", "--outlien"),
        ("\n| `aw search pools --limit few` |", "'few'"),
        ("```sh\ncat a | X=1 awiki save --titel T\n```", "--titel"),
        ("```sh\nawiki show\n```", "required"),
        ("```sh\nawiki search 'open\n```", "no closing quotation"),
        ("\nghp_" + "a1B2c3" * 6, "github-token"),
        ("\ncd /Users" + "/kim/notes", "private path"),
    ],
    ids=lambda value: value[:12],
)
def test_document_error_is_reported_with_line_number(repository, text, expected_message):
    repository.write("README.md", text)
    [problem] = list_problems(repository)
    assert problem.startswith("README.md:2: ")
    assert expected_message in problem


@pytest.mark.parametrize(
    ("old", "new", "expected_message"),
    [
        ("name: tidy-up", "name: other", "directory name"),
        ("name: tidy-up", "name: Tidy--up", "lower-case"),
        ("name: tidy-up\n", "", "name is missing"),
        ("Tidies", "a" * 1024, "longer than 1024"),
        ("Tidies", "Use: this", "not valid YAML"),
        ("name:", "model: big\nname:", "model is not a field"),
        ("name:", "metadata: {version: 1}\nname:", "strings to strings"),
        ("---\nname", "name", "must start with frontmatter"),
        ("Do it.", "", "no instructions"),
    ],
    ids=lambda value: value[:12],
)
def test_skill_specification_violation_is_reported(repository, old, new, expected_message):
    repository.write("skills/tidy-up/SKILL.md", VALID_SKILL.replace(old, new))
    [problem] = list_problems(repository)
    assert expected_message in problem


def test_stale_reference_fails_validation(repository, capsys):
    repository.write(
        reference.REFERENCE_PATH, reference.render_reference().replace("--json", "", 1)
    )
    assert validate.main(repository.root.resolve()) == 1
    assert "docs/commands.md:1: out of date" in capsys.readouterr().out

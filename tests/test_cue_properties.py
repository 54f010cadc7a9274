import pytest

from awiki.markdown import cue_properties
from awiki.markdown.note import Note

PAGE = "decisions/deploys.md"
ERROR = "fatal: couldn't find remote ref [main], #3"


def save_page(cli, *options, text="Deploy through the pipeline.", status=0):
    return cli("save", "--title=Deploys", "--topic=decisions", *options, stdin=text, status=status)


def test_repeated_flags_become_list_properties(cli, vault):
    save_page(
        cli,
        *("--path", "*.tf", "--path", "deploy/**", "--command", "make deploy"),
        *("--error", ERROR, "--when", "Shipping to customers"),
    )
    properties = Note(PAGE, vault.read(PAGE)).properties
    assert [properties[name] for name in cue_properties.NAMES] == [
        ["*.tf", "deploy/**"],
        ["make deploy"],
        [ERROR],
        ["Shipping to customers"],
    ]
    assert cli.search_paths("shipping customers") == [PAGE]


def test_cues_are_added_to_a_page_without_text(cli, vault):
    save_page(cli, "--path=b", text="---\npaths: a\n---\nDeploy through the pipeline.")
    body = Note(PAGE, vault.read(PAGE)).body
    assert cli.json("save", "--page", PAGE, "--path=c")["action"] == "updated"
    assert cli.json("save", "--page", PAGE, "--path=a")["action"] == "unchanged"
    note = Note(PAGE, vault.read(PAGE))
    assert (note.properties["paths"], note.body) == (["a", "b", "c"], body)


@pytest.mark.parametrize(
    "option",
    [
        "--path= ",
        "--path=../x",
        "--command=# x",
        "--when=a <private>b</private>",
        "--error=" + "x " * 300,
    ],
)
def test_invalid_cue_is_refused(cli, vault, option):
    assert "a cue in" in save_page(cli, option, status=2).stderr
    assert not (vault / PAGE).exists()


@pytest.mark.parametrize(
    ("line", "name", "expected"),
    [
        ("paths: a/*, b", "paths", ["a/*", "b"]),
        ("paths: src/*.{c,h}", "paths", ["src/*.{c,h}"]),
        ("errors: no route, giving up", "errors", ["no route, giving up"]),
        ("errors:\n  - fatal: bad object", "errors", ["fatal: bad object"]),
        ("commands:", "commands", []),
    ],
)
def test_properties_as_people_type_them(line, name, expected):
    assert cue_properties.get_cues(Note("", f"---\n{line}\n---\n").properties, name) == expected

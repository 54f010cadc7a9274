"""The tag vocabulary: its use by `save`, and the `tag` command."""

import pytest

NESTED_SETTINGS = """\
# my settings
tags:
  mode: warn  # for now
  vocabulary:
    # databases
    postgres:
    - pg  # short
    cli: []
topics: [decisions, research]
"""
FLAT_SETTINGS = "tags:\n  mode: warn\n  postgres: [pg]  # short\n  cli:\n"


def save_with_tags(cli, vault, tags, *options):
    result = cli.json("save", "--title", "One", "--tags", tags, *options, stdin="text")
    (page,) = (page for page in cli.json("list")["pages"] if page["path"] == result["path"])
    return page["tags"], result["warnings"]


@pytest.mark.parametrize("settings", [NESTED_SETTINGS, FLAT_SETTINGS])
def test_save_replaces_aliases_and_warns_of_unknown_tags(cli, vault, settings):
    vault.write("wiki.yaml", settings)
    tags, warnings = save_with_tags(cli, vault, "PG,Postgres,pg/pool,CLI,redis")
    assert tags == ["postgres", "postgres/pool", "cli", "redis"]
    assert "awiki tag add redis" in warnings[-1]


def test_strict_mode_rejects_unknown_tag_unless_overridden(cli, vault):
    vault.write("wiki.yaml", NESTED_SETTINGS.replace("warn", "strict"))
    before = vault.snapshot()
    assert "redis" in cli("save", "--title", "A", "--tags", "redis", stdin="x", status=1).stderr
    assert vault.snapshot() == before
    assert save_with_tags(cli, vault, "pg,redis", "--tag-mode", "off") == (["pg", "redis"], [])


def test_empty_vocabulary_accepts_every_tag(cli, vault):
    assert save_with_tags(cli, vault, "redis", "--tag-mode", "strict") == (["redis"], [])


def test_ambiguous_alias_is_not_replaced(cli, vault):
    vault.write("wiki.yaml", "tags:\n  postgres: [db]\n  mysql: [db]\n")
    tags, warnings = save_with_tags(cli, vault, "db")
    assert tags == ["db"]
    assert "postgres and mysql" in warnings[0]
    assert cli.json("tag", "fix", "--write")["id"] == ""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_tag_add_preserves_comments_and_line_endings(cli, vault, newline):
    vault.write("wiki.yaml", NESTED_SETTINGS.replace("\n", newline))
    assert cli.json("tag", "add", "no", "--alias", "#nein")["action"] == "added"
    assert cli.json("tag", "add", "Postgres", "--alias", "psql")["aliases"] == ["pg", "psql"]
    assert cli.json("tag", "add", "postgres", "--alias", "PG")["action"] == "unchanged"
    expected = NESTED_SETTINGS.replace(
        "    cli: []\n", '    - psql\n    cli: []\n    "no":\n      - nein\n'
    )
    assert vault.read("wiki.yaml") == expected.replace("\n", newline)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (FLAT_SETTINGS, FLAT_SETTINGS + "  redis: []\n"),
        ("tags: {vocabulary: {a: [b]}}\n", "tags: {vocabulary: {a: [b], redis: []}}\n"),
        ("topics: [a]\n", "topics: [a]\ntags:\n  vocabulary:\n    redis: []\n"),
    ],
)
def test_tag_add_follows_existing_yaml_layout(cli, vault, before, after):
    vault.write("wiki.yaml", before)
    cli("tag", "add", "redis")
    assert vault.read("wiki.yaml") == after


def test_tag_named_mode_does_not_overwrite_setting(cli, vault):
    vault.write("wiki.yaml", FLAT_SETTINGS)
    cli("tag", "add", "mode")
    assert save_with_tags(cli, vault, "mode,pg")[0] == ["mode", "postgres"]
    assert cli.json("config", "get", "tags.mode")["value"] == "warn"


@pytest.mark.parametrize(
    "arguments", [["db", "--alias", "PG"], ["db", "--alias", "cli"], ["pg"], ["2026"]]
)
def test_tag_add_rejects_duplicate_or_invalid_name(cli, vault, arguments):
    vault.write("wiki.yaml", NESTED_SETTINGS)
    assert arguments[-1] in cli("tag", "add", *arguments, status=1).stderr
    assert vault.read("wiki.yaml") == NESTED_SETTINGS


def test_tag_suggest_groups_spellings_and_excludes_private_notes(cli, vault):
    vault.write("wiki.yaml", NESTED_SETTINGS)
    vault.write("a.md", "---\ntags: [rate-limit, pg, post_gres, http]\n---\n")
    vault.write("b.md", "---\ntags: [rate-limit, rate_limit, https]\n---\n")
    vault.write("c.md", "---\nprivate: true\ntags: [divorce]\n---\n")
    suggestions = cli.json("tag", "suggest")["suggestions"]
    assert [(suggestion["tag"], suggestion["aliases"]) for suggestion in suggestions] == [
        ("rate-limit", ["rate_limit"]),
        ("http", []),
        ("https", []),
        ("postgres", ["post_gres"]),
    ]
    assert vault.read("wiki.yaml") == NESTED_SETTINGS
    cli("tag", "suggest", "--write")
    assert set(NESTED_SETTINGS.splitlines()) <= set(vault.read("wiki.yaml").splitlines())
    assert cli.json("tag", "suggest")["suggestions"] == []


def test_tag_fix_previews_by_default_and_changes_only_tags(cli, vault):
    vault.write("wiki.yaml", NESTED_SETTINGS)
    page = "---\r\n# note\r\ntags:\r\n  - pg\r\n  - odd # mine\r\n  - postgres\r\n---\r\n#pg  \n"
    vault.write("decisions/a.md", page)
    vault.write("research/b.md", "---\ntags: pg, cli\n---\n")
    vault.write("research/latin.md", b"---\ntags: [pg]\n---\ncaf\xe9")
    before = vault.snapshot()
    assert "decisions/a.md: pg -> postgres" in cli("tag", "fix").stdout
    assert vault.snapshot() == before
    cli("tag", "fix", "--write", "--topic", "decisions")
    expected = page.replace("  - postgres\r\n", "").replace("- pg", "- postgres")
    assert vault.read("decisions/a.md") == expected
    assert vault.read("research/b.md") == "---\ntags: pg, cli\n---\n"
    assert "not UTF-8" in cli("tag", "fix", "--write").stdout
    assert vault.read("research/b.md") == "---\ntags:\n  - postgres\n  - cli\n---\n"


def test_tag_usage_errors_name_the_cause(cli, vault):
    assert "give the tag" in cli("tag", "add", status=2).stderr
    assert "--write" in cli("tag", "add", "a", "--write", status=2).stderr
    assert "no tag vocabulary" in cli("tag", "fix", status=1).stderr

from awiki.core import files
from awiki.vault import settings_validation
from windows_support import has_mode


def test_init_creates_settings_and_home_page_and_sets_default(cli, directory, home):
    assert cli.json("init", directory.root, "--topics", "ops,ideas")["action"] == "created"
    assert "# Home" in directory.read("Home.md")
    assert cli.json("save", "--title", "One", stdin="text")["path"] == "ops/one.md"
    config = home / ".config/agent-wiki/config.yaml"
    assert has_mode(config, 0o600)


def test_init_is_idempotent(cli, vault):
    vault.write("Home.md", "mine")
    before = vault.snapshot()
    assert cli.json("init", vault.root)["action"] == "unchanged"
    assert vault.snapshot() == before


def test_adoption_adds_only_wiki_yaml_and_confines_writes(cli, directory):
    directory.write("log.md", "my own log\n")
    directory.write("Diary/Monday.md", "A quiet day.\n")
    before = directory.snapshot()
    assert cli.json("init", directory.root)["action"] == "adopted"
    assert set(directory.snapshot()) - set(before) == {"wiki.yaml"}
    cli("save", "--title", "One", stdin="text")
    after = directory.snapshot()
    assert set(after) - set(before) == {"wiki.yaml", "awiki/research/one.md", "awiki/log.md"}
    assert before.items() <= after.items()


def test_reads_of_uninitialized_directory_write_nothing(cli, directory):
    directory.write("a.md", "walrus")
    for command in (["search", "walrus"], ["list"], ["status"], ["log"], ["show", "a"]):
        cli("--vault", directory.root, *command)
    assert [path.name for path in directory.root.iterdir()] == ["a.md"]


def test_vault_selection_follows_precedence_order(cli, directory, tmp_path):
    assert "awiki init" in cli("status", status=1).stderr
    for name in ("obsidian", "configured", "variable"):
        (tmp_path / name).mkdir()
    env = {"OBSIDIAN_VAULT_PATH": str(tmp_path / "obsidian")}
    assert cli.json("status", env=env)["vault"].endswith("obsidian")
    cli("init", tmp_path / "configured")
    assert cli.json("status", env=env)["vault"].endswith("configured")
    env["AWIKI_VAULT"] = str(tmp_path / "variable")
    assert cli.json("status", env=env)["vault"].endswith("variable")
    assert cli.json("status", "--vault", directory.root, env=env)["vault"].endswith("my notes")


def test_invalid_path_and_topic_are_reported(cli, directory):
    assert "unexpanded" in cli("init", "${HOME}/wiki", status=2).stderr
    assert "'../up'" in cli("init", directory.root, "--topics", "../up", status=1).stderr
    assert directory.snapshot() == {}


def test_newer_format_version_is_rejected(cli, vault):
    vault.write("wiki.yaml", "vault:\n  version: 2\n")
    assert "newer awiki" in cli("search", "x", status=1).stderr


def test_config_set_preserves_comments_and_validates_values(cli, vault):
    vault.write("wiki.yaml", "# mine\r\nauto_context: true  # for now\r\ntopics: [a]\r\n")
    cli("config", "set", "auto_context", "off")
    cli("config", "set", "context.folders", "Work, Side projects")
    assert vault.read("wiki.yaml") == (
        "# mine\r\nauto_context: false  # for now\r\ntopics: [a]\r\n"
        "context:\r\n  folders:\r\n    - Work\r\n    - Side projects\r\n"
    )
    assert cli("config", "get", "auto_context").stdout == "false\n"
    assert cli.json("config")["context.folders"] == ["Work", "Side projects"]
    assert "true or false" in cli("config", "set", "auto_context", "maybe", status=2).stderr
    assert "auto_context" in cli("config", "get", "autocontext", status=1).stderr


def test_unparsable_settings_block_reads_to_protect_private_directories(cli, vault):
    vault.write("wiki.yaml", "private_folders: [Diary\n")
    assert "wiki.yaml does not parse: line" in cli("search", "x", status=1).stderr


def test_unparsable_list_value_error_names_setting(cli, vault):
    assert "private_folders" in cli("config", "set", "private_folders", "[a", status=2).stderr


def test_mistyped_command_prints_suggestion(cli):
    assert "awiki search" in cli("serach", status=2).stderr


def test_unknown_machine_settings_are_reported(home):
    text = "sync:\n  exlude: [a]\ntopics: [a]\nmodel: {timeout: soon}\n"
    files.write_private_file(str(home / ".config/agent-wiki/config.yaml"), text.encode())
    assert [
        (problem.line, problem.message)
        for problem in settings_validation.validate_machine_settings()
    ][:2] == [
        (2, "there is no setting sync.exlude; did you mean sync.exclude?"),
        (3, "topics has no effect here; it belongs to a vault, so use `awiki config set`"),
    ]
    assert not settings_validation.validate_machine_settings()[2].is_unknown

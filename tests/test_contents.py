"""The generated index page, and the other files that `init` creates."""

import os
import shutil

import yaml

from awiki.markdown.link_resolver import LinkResolver, normalize_heading
from awiki.markdown.note import Note
from awiki.pages import index_page
from awiki.vault.transaction import Transaction
from awiki.vault.vault import Vault

PAGE = "---\ntitle: Retry [policy]\ntags: [http]\nupdated: 2026-03-01\n---\ntext\n"


def get_unlisted_paths(cli):
    return [finding["path"] for finding in cli.json("lint", "--only", "INDEX")["findings"]]


def test_index_lists_pages_by_topic_with_tags_and_dates(cli, vault):
    vault.write("decisions/retry.md", PAGE)
    vault.write("projects/Ledger.md", "text")
    assert get_unlisted_paths(cli) == ["decisions/retry.md", "projects/Ledger.md"]
    assert cli.json("index")["pages"] == 2
    assert (
        "## Projects · 1\n\n- [[Ledger]] · undated\n\n"
        "## Decisions · 1\n\n- [[retry|Retry (policy)]] · 2026-03-01 · `http`\n"
    ) in vault.read("index.md")
    assert get_unlisted_paths(cli) == []
    assert cli.json("index", "--rebuild")["action"] == "unchanged"


def test_index_omits_private_notes_and_conversations(cli, vault):
    (vault / "Diary").mkdir(exist_ok=True)
    cli("config", "set", "private_folders", "Diary")
    vault.write("Diary/walrus.md", "text")
    vault.write("research/walrus-2.md", "text")
    vault.write("research/chat.md", "---\ntitle: Walrus\ntype: conversation\n---\n")
    vault.write("sessions/broken.md", "---\ntype: conversation\n: [\n---\n# Walrus\n")
    cli("index")
    assert "walrus-2" in vault.read("index.md")
    vault.write("research/walrus-2.md", "---\nprivate: true\n---\n")
    cli("index")
    assert "walrus" not in vault.read("index.md").lower()


def test_index_is_independent_of_unicode_form_mtime_and_timezone(cli, vault, tmp_path):
    vault.write("research/caf\u00e9.md", "text")
    vault_copy = shutil.copytree(vault.root, tmp_path / "other")
    os.rename(vault_copy / "research/caf\u00e9.md", vault_copy / "research/cafe\u0301.md")
    os.utime(vault_copy / "research/cafe\u0301.md", (1, 1))
    cli("index")
    cli("index", "--vault", vault_copy, env={"TZ": "Asia/Tokyo"})
    assert (vault_copy / "index.md").read_bytes() == (vault / "index.md").read_bytes()


def test_index_preserves_lines_added_by_user(cli, vault):
    vault.write("decisions/retry.md", PAGE)
    cli("index")
    user_text = "- [[A wish]]\n\n## My heading\n"
    text = vault.read("index.md").replace("`http`\n", f"`http` see `this`\n{user_text}")
    vault.write("index.md", f"Above\n{text}Below\n")
    (vault / "decisions/retry.md").unlink()
    cli("index")
    after = vault.read("index.md")
    assert after.startswith("Above\n")
    assert after.endswith(f"`http` see `this`\n{user_text}Below\n")
    assert "## Decisions" not in after
    assert cli.json("index")["action"] == "unchanged"


def test_user_written_index_is_unchanged_until_it_has_start_marker(cli, vault):
    vault.write("research/a.md", "text")
    vault.write("index.md", "# Index\n\n- [[b]]\n")
    assert "written by a person" in cli("index", status=1).stderr
    with Transaction(Vault(vault.root), "index") as transaction:
        index_page.refresh_index_page(transaction)
    assert vault.read("index.md") == "# Index\n\n- [[b]]\n"
    vault.write("index.md", "- [[b]]\n<!-- awiki:index starts -->")
    cli("index")
    assert [link.target for link in Note("", vault.read("index.md")).links] == ["b", "a"]


def test_index_replaces_agent_wiki_kb_list(cli, vault):
    vault.write("decisions/retry.md", PAGE)
    entry = "- [[Retry policy]] (decisions/retry.md) `http` — 2026-03-01"
    vault.write("index.md", f"# Index\n\n\n## Decisions\n\n{entry}\n\nMine\n")
    assert get_unlisted_paths(cli) == []
    cli("index")
    text = vault.read("index.md")
    assert entry not in text
    assert (text.count("## Decisions"), text.count("Mine")) == (1, 1)


def test_index_refresh_includes_pending_edits_of_its_transaction(cli, vault):
    vault.write("research/old.md", "text")
    with Transaction(Vault(vault.root), "test") as transaction:
        transaction.delete_file("research/old.md")
        transaction.create_file("decisions/retry.md", PAGE)
        index_page.refresh_index_page(transaction)
    assert cli.json("index")["action"] == "unchanged"


def test_adopted_vault_gets_index_only_on_explicit_command(cli, directory):
    directory.write("index.md", "mine")
    directory.write("a.md", "text")
    cli("init", directory.root)
    assert get_unlisted_paths(cli) == []
    assert cli.json("index")["path"] == "awiki/index.md"
    assert directory.read("index.md") == "mine"


def test_long_index_is_grouped_and_all_links_resolve(cli, vault):
    paths = [f"research/C# [x]/{letter}{number}.md" for letter in "ab" for number in range(60)]
    paths += ["research/a1.md", "x|y #z/page.md"]
    for path in paths:
        vault.write(path, "text")
    cli("index")
    note = Note("index.md", vault.read("index.md"))
    assert "C x: B · 60" in [heading.text for heading in note.headings]
    resolver = LinkResolver(paths)
    assert {
        resolver.resolve_target(link.target, "index.md") for link in note.links if link.target
    } == set(paths)
    anchors = {normalize_heading(link.anchor) for link in note.links if not link.target}
    assert len(anchors & {normalize_heading(heading.text) for heading in note.headings}) == 2
    assert cli.json("index")["action"] == "unchanged"


def test_init_creates_views_and_templates_that_search_ignores(cli, vault):
    assert "![[Pages.base]]" in vault.read("Home.md")
    views = yaml.safe_load(vault.read("Pages.base"))["views"]
    assert [view["name"] for view in views] == ["Recent", "Decisions", "By project", "Needs review"]
    properties = Note("", vault.read("templates/Decision template.md")).properties
    assert (properties["type"], properties["topic"]) == ("decision", "decisions")
    assert cli.search_paths("decision rejected") == []


def test_init_preserves_obsidian_settings(cli, directory):
    directory.write(".obsidian/templates.json", '{"folder": "Mine"}')
    assert cli.json("init", directory.root)["action"] == "created"
    assert directory.read(".obsidian/templates.json") == '{"folder": "Mine"}'

"""A rename preserves every link's target, and undo restores every byte."""

import json
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from awiki import Wiki
from awiki.core.errors import ConflictError
from awiki.index.link_graph import LinkGraph

TEXT_BEFORE_RENAME = """---
up: "[[Raft]]"
see: ['[[Raft#Votes|it]]']  # kept
---
![[Raft#^id]] [[raft|Consensus]] [[research/Raft.md]] [a](research/Raft.md#Votes "title")

| a |
| - |
| [[Raft\\|votes]] |

`[[Raft]]` and Raft

```
[[Raft]]
```
"""
TEXT_AFTER_RENAME = """---
up: "[[Raft log]]"
see: ['[[Raft log#Votes|it]]']  # kept
---
![[Raft log#^id]] [[Raft log|Consensus]] [[old/Raft log.md]] [a](old/Raft%20log.md#Votes "title")

| a |
| - |
| [[Raft log\\|votes]] |

`[[Raft]]` and Raft

```
[[Raft]]
```
"""


@pytest.fixture
def raft_vault(directory, monkeypatch):
    monkeypatch.setenv("AWIKI_VAULT", str(directory.root))
    directory.write("research/Raft.md", "# Raft\n")
    return directory


def test_rename_rewrites_every_link_style_and_undo_restores_it(cli, raft_vault):
    raft_vault.write("Home.md", TEXT_BEFORE_RENAME)
    raft_vault.write("Latin.md", b"caf\xe9 [[Raft]]\r\n")
    raft_vault.write("Map.canvas", '{"nodes":[{"file":"research/Raft.md"},{"text":"[[Raft]]"}]}')
    os.utime(raft_vault / "research/Raft.md", (1000, 1000))
    before = raft_vault.snapshot()
    assert "would rewrite 10 links" in cli("rename", "Raft", "old/Raft log", "--dry-run").stdout
    assert raft_vault.snapshot() == before
    result = cli.json("rename", "Raft", "old/Raft log")
    assert result["updated"] == ["Home.md", "Latin.md", "Map.canvas"]
    assert raft_vault.read("Home.md") == TEXT_AFTER_RENAME
    assert (raft_vault / "Latin.md").read_bytes() == b"caf\xe9 [[Raft log]]\r\n"
    cards = json.loads(raft_vault.read("Map.canvas"))["nodes"]
    assert cards == [{"file": "old/Raft log.md"}, {"text": "[[Raft log]]"}]
    assert (raft_vault / "old/Raft log.md").stat().st_mtime == 1000
    cli("undo")
    assert raft_vault.snapshot() == before
    assert not (raft_vault / "old").exists()


def test_moved_page_keeps_targets_of_relative_links(cli, raft_vault):
    for path in ("research/Plan.md", "work/Plan.md", "research/a.png"):
        raft_vault.write(path, "")
    raft_vault.write("research/Raft.md", "[[./Plan]] [[Plan]] ![](a.png) [[#Top]] [[Gone]]")
    cli("rename", "Raft", "work/")
    assert raft_vault.read("work/Raft.md") == (
        "[[../research/Plan]] [[research/Plan|Plan]] ![](../research/a.png) [[#Top]] [[Gone]]"
    )


@pytest.mark.parametrize("new_name", ["./Plan", "b/Plan"], ids=["captures", "ties"])
def test_links_to_file_with_new_name_keep_their_targets(cli, raft_vault, new_name):
    raft_vault.write("a/Plan.md", "")
    raft_vault.write("Home.md", "[[Plan]] [[a/Plan]]")
    cli("rename", "Raft", new_name)
    assert raft_vault.read("Home.md") == "[[a/Plan|Plan]] [[a/Plan]]"


def test_rename_can_change_only_case(cli, raft_vault, tmp_path):
    (tmp_path / "probe").touch()
    (tmp_path / "probe").rename(tmp_path / "PROBE")
    if "PROBE" not in os.listdir(tmp_path):
        pytest.skip("Wine 8 ignores a rename that changes only case")
    raft_vault.write("Home.md", "[[Raft]]")
    before = raft_vault.snapshot()
    cli("rename", "Raft", "RESEARCH/RAFT")
    assert os.listdir(raft_vault / "research") == ["RAFT.md"]
    assert raft_vault.read("Home.md") == "[[RAFT]]"
    cli("undo")
    assert raft_vault.snapshot() == before


def test_rename_rewrites_private_notes_without_naming_them_and_skips_sources(cli, raft_vault):
    raft_vault.write("Diary.md", "---\nprivate: true\n---\n[[Raft|my fear]]")
    raft_vault.write("awiki/raw/paper.md", "[[Raft]]")
    result = cli("rename", "Raft", "Paxos")
    assert "1 private note" in result.stdout
    assert "Diary" not in result.stdout + result.stderr + cli("undo", "--list", "--json").stdout
    assert raft_vault.read("Diary.md").endswith("[[Paxos|my fear]]")
    assert raft_vault.read("awiki/raw/paper.md") == "[[Raft]]"


def test_rename_lists_unreadable_notes(cli, raft_vault):
    raft_vault.write("Wide.md", "[[Raft]]".encode("utf-16"))
    raft_vault.write("Broken.md", '---\nup: "[[Raft]]"\nup: 2\n---\n')
    raft_vault.write("Unrelated.md", "---\nup: 1\nup: 2\n---\n")
    unread = cli.json("rename", "Raft", "Paxos")["unread"]
    assert [text.partition(":")[0] for text in unread] == ["Broken.md", "Wide.md"]


@pytest.mark.parametrize(
    "new_name",
    ["", "a#b", "a|b", "../../out", ".hidden", "x" * 300, "./HOME", "awiki/raw/", "paper", "`a`b`"],
)
def test_rename_rejects_invalid_or_conflicting_name(cli, raft_vault, new_name):
    raft_vault.write("Home.md", "[[Raft]] then `[[Raft]]`")
    raft_vault.write("awiki/raw/paper.md", "")
    before = raft_vault.snapshot()
    cli("rename", "Raft", new_name, status=1)
    assert raft_vault.snapshot() == before


def test_reingest_merges_page_without_merge_base(cli, directory):
    shutil.copytree(Path(__file__).parent / "data/kb-vault", directory.root, dirs_exist_ok=True)
    wiki = Wiki(directory.root)
    pages = [path for path in directory.snapshot() if "render_hash" in directory.read(path)]
    assert len(pages) > 3
    for page in pages:
        link = wiki.link(page, "wiki.yaml").link
        raw = wiki.raw(page)
        lines = directory.read(raw).rstrip().split("\n")
        lines[-2:-2] = ["An added line."]
        directory.write(raw, "\n".join(lines) + "\n")
        cli("reingest", page, "--vault", directory.root)
        assert link in directory.read(page)
        assert "An added line." in directory.read(page)


PATHS = st.builds(
    "{}{}.md".format,
    st.sampled_from(["", "a/", "b/", "a/b/"]),
    st.sampled_from(["Plan", "x y", "é.js", "50% (off)"]),
)
TARGETS = st.builds("{}{}".format, st.sampled_from(["", "/", "./", "../"]), PATHS)
LINK_TEMPLATES = ["[[{}]]", "![[{}#H|t]]", "[t](<{}>)", "`[[{}]]`"]
TEXTS = st.lists(st.builds(str.format, st.sampled_from(LINK_TEMPLATES), TARGETS), max_size=8).map(
    " ".join
)


@settings(max_examples=60)
@given(st.dictionaries(PATHS, TEXTS, min_size=2, max_size=9), PATHS)
def test_random_rename_preserves_link_targets_and_can_be_unresult(directory, texts, new):
    shutil.rmtree(directory.root)
    for path, text in texts.items():
        directory.write(path, text)
    wiki, old, before = Wiki(directory.root), next(iter(texts)), directory.snapshot()
    old_edges = LinkGraph(wiki.vault).edges
    if new in texts:
        if new != old:
            with pytest.raises(ConflictError):
                wiki.rename(f"./{old}", f"./{new}")
    else:
        wiki.rename(f"./{old}", f"./{new}")
        new_edges, moved = LinkGraph(wiki.vault).edges, {old: new}
        for source, edges in old_edges.items():
            for old_edge, edge in zip(edges, new_edges[moved.get(source, source)], strict=True):
                assert not old_edge[0] or edge[0] == moved.get(old_edge[0], old_edge[0])
        wiki.undo()
    assert directory.snapshot() == before


def test_rename_counts_unreadable_private_note_without_naming_it(cli, raft_vault):
    raft_vault.write("Diary.md", '---\nprivate: true\nup: "[[Raft]]"\nup: 2\n---\n')
    assert cli.json("rename", "Raft", "Paxos")["unread"] == ["private notes: 1 could not be read"]

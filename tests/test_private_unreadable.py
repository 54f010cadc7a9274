"""A private note stays private when its text or its vault's settings cannot be read."""

import pytest

from awiki import Wiki
from awiki.core import platform
from awiki.maintenance.setup import vault_init
from test_purge_reach import read_all_objects

PRIVATE_TEXT = "---\nprivate: true\n---\nThe lymphoma diagnosis.\n"


def test_evicted_private_note_is_not_committed(vault, monkeypatch):
    vault.write("research/biopsy.md", PRIVATE_TEXT)
    vault.write("research/public.md", "A walrus.\n")
    monkeypatch.setattr(platform, "is_evicted", lambda status: True)
    Wiki().init_git()
    objects = read_all_objects(vault.root)
    assert "walrus" in objects and "lymphoma" not in objects


def test_upgrade_marks_private_directories_of_every_vault(vault, cli, directory):
    cli("init", directory.root, "--name", "work")
    directory.write("Diary/monday.md", "Text.\n")
    directory.write("wiki.yaml", "private_folders: [Diary]\n")
    vault_init.write_privacy_markers()
    assert (directory / "Diary/_awiki-private.md").exists()


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-32"])
def test_private_note_with_nul_bytes_is_private(vault, encoding):
    vault.write("research/biopsy.md", PRIVATE_TEXT.encode(encoding))
    assert Wiki().search("biopsy") == []
    Wiki().init_git()
    assert "biopsy" not in read_all_objects(vault.root)


def test_private_note_stays_private_while_it_is_evicted(vault, monkeypatch):
    vault.write("research/biopsy.md", PRIVATE_TEXT)
    assert Wiki().search("biopsy") == []
    with monkeypatch.context() as patch:
        patch.setattr(platform, "is_evicted", lambda status: True)
        for _ in range(2):
            (vault / "research/biopsy.md").touch()
            assert Wiki().search("biopsy") == []
    vault.write("research/biopsy.md", "Public again.\n")
    assert Wiki().search("biopsy")

"""The `refs` command: mirroring repositories and web pages."""

import functools
import shutil
import subprocess
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from conftest import NoteDirectory

MIRROR = "raw/refs/tool"
GUIDE, SETUP = f"{MIRROR}/tool-guide.md", f"{MIRROR}/tool-deep-setup.md"
TEXT = "# Guide\n\nWarm the kiln.\n\nLoad it.\n\nWait.\n\nSee [setup](deep/setup.md#Glaze).\n"


class Repository(NoteDirectory):
    def run_git(self, *args):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
        subprocess.run(["git", *identity, *args], cwd=self.root, check=True, capture_output=True)

    def commit_files(self, files):
        for path, text in files.items():
            (self / path).unlink() if text is None else self.write(path, text)
        self.run_git("add", "-A")
        self.run_git("commit", "-m", "Change")


@pytest.fixture
def repo(tmp_path):
    repository = Repository(tmp_path / "site" / "tool")
    repository.root.mkdir(parents=True)
    repository.run_git("init")
    setup = "---\ntags: [theirs]\n---\n# Setup\n\n## Glaze\n\nMix the glaze.\n"
    repository.commit_files(
        {"docs/guide.md": TEXT, "docs/deep/setup.md": setup, "README.md": "# Top\n"}
    )
    return repository


@pytest.fixture
def mirror(cli, vault, repo):
    return cli.json("refs", "add", repo.root, "--subpath", "docs/")


@pytest.fixture
def server_url(repo):
    handler = functools.partial(SimpleHTTPRequestHandler, directory=repo.root.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def run_update(cli, *args, **options):
    return cli.json("refs", "update", *args, **options)["results"][0]


def test_documents_are_mirrored_into_sources_scope(cli, vault, mirror, home):
    assert (mirror["id"], mirror["files"]) == ("tool", 2)
    assert cli.search_paths("kiln", "--scope", "sources") == [GUIDE]
    assert cli.search_paths("kiln", "--scope", "notes") == []
    assert "(tool-deep-setup.md#Glaze)" in vault.read(GUIDE) and "theirs" not in vault.read(SETUP)
    assert mirror["commit"] in vault.read(f"{MIRROR}/manifest.yaml")
    assert list((home / ".cache/awiki").rglob("refs/*/HEAD"))
    assert cli.json("refs", "list")["refs"] == [mirror]
    before = vault.snapshot()
    assert run_update(cli)["pages"] == [] and vault.snapshot() == before


def test_update_applies_changed_added_and_removed_files(cli, vault, repo, mirror):
    before = vault.snapshot()
    changes = {"docs/guide.md": "# Guide\n\nCool it.\n", "docs/new.rst": "Wheel\n"}
    repo.commit_files({**changes, "docs/deep/setup.md": None, "docs/code.py": "pass\n"})
    assert run_update(cli, "tool")["changed"] == ["docs/deep/setup.md", *changes]
    assert "Cool it." in vault.read(GUIDE) and not (vault / SETUP).exists()
    assert cli.search_paths("wheel") == [f"{MIRROR}/tool-new.md"]
    cli("undo")
    assert vault.snapshot() == before


def test_git_environment_variables_do_not_affect_mirror(cli, vault, repo, mirror, home):
    shutil.rmtree(home / ".cache/awiki")
    repo.commit_files({"docs/guide.md": "# Guide\n\nCool it.\n"})
    cli("refs", "update", env={"GIT_DEFAULT_HASH": "sha256"})
    assert "Cool it." in vault.read(GUIDE)


def test_update_merges_edits_and_preserves_conflicting_notes(cli, vault, repo, mirror):
    vault.write(GUIDE, vault.read(GUIDE).replace("Warm the", "Preheat the"))
    vault.write(SETUP, vault.read(SETUP).replace("title:", "rating: 5\ntitle:"))
    repo.commit_files({"docs/guide.md": TEXT.replace("Wait.", "Wait a day.")})
    run_update(cli)
    merged = vault.read(GUIDE)
    assert "Preheat the" in merged and "Wait a day." in merged
    conflicting_text = TEXT.replace("Warm", "Fire")
    repo.commit_files(
        {"docs/guide.md": conflicting_text, "docs/deep/setup.md": None, "docs/more.md": "More"}
    )
    completed = cli("refs", "update", status=1)
    assert f"{GUIDE} was edited" in completed.stderr and f"kept {SETUP}" in completed.stderr
    assert vault.read(GUIDE) == merged and (vault / f"{MIRROR}/tool-more.md").exists()
    run_update(cli, "--force")
    assert "Fire the" in vault.read(GUIDE)
    assert cli.json("refs", "remove", "tool")["kept"] == [SETUP]
    assert "rating: 5" in vault.read(SETUP) and not (vault / GUIDE).exists()
    assert cli.json("refs", "list")["refs"] == []


def test_update_without_manifest_or_cache_creates_no_duplicates(cli, vault, repo, mirror, home):
    (vault / GUIDE).rename(vault / "research/kilns.md")
    vault.write(SETUP, vault.read(SETUP).replace("title:", "private: true\ntitle:") + "Mine.\n")
    (vault / MIRROR / "manifest.yaml").unlink()
    shutil.rmtree(vault / MIRROR / ".merge")
    shutil.rmtree(home / ".cache/awiki")
    repo.commit_files({"docs/guide.md": TEXT.replace("Wait.", "Rest.")})
    assert run_update(cli)["pages"] == ["research/kilns.md"]
    assert "Rest." in vault.read("research/kilns.md") and vault.read(SETUP).endswith("Mine.\n")
    assert list((vault / MIRROR).glob("*.md")) == [vault / SETUP]


def test_deleted_note_is_recreated_only_when_source_changes(cli, vault, repo, mirror):
    (vault / GUIDE).unlink()
    assert run_update(cli)["pages"] == []
    repo.commit_files({"docs/guide.md": TEXT + "\nMore.\n"})
    assert run_update(cli)["pages"] == [GUIDE]


def test_missing_source_deletes_no_notes(cli, vault, repo, mirror):
    before = vault.snapshot()
    repo.commit_files({"docs/guide.md": None, "docs/deep/setup.md": None})
    assert "no documents in docs" in run_update(cli, status=1)["error"]
    shutil.rmtree(repo / ".git")
    assert "git could not read the repository" in run_update(cli, status=1)["error"]
    assert vault.snapshot() == before


def test_symlinks_binaries_and_secrets_are_not_mirrored(cli, vault, repo, tmp_path):
    (tmp_path / "outside.md").write_text("Diary")
    (repo / "link.md").symlink_to(tmp_path / "outside.md")
    (repo / "folder").symlink_to(tmp_path)
    key = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    repo.commit_files({"keys.md": f"Use {key} here", "blob.txt": b"\0\1\2\xff\0"})
    assert "skipped blob.txt" in cli("refs", "add", repo.root).stderr
    vault_bytes = b"".join(vault.snapshot().values())
    assert b"REDACTED" in vault_bytes
    assert not [
        value for value in (b"Diary", b"outside", b"link.md", key.encode()) if value in vault_bytes
    ]


def test_invalid_addresses_are_rejected_and_not_stored(
    cli, vault, repo, server_url, home, tmp_path
):
    marker, secret = tmp_path / "ran", "hunter" + "2x"
    for address in (
        f"--upload-pack=touch {marker}",
        f"ext::touch {marker}",
        "ssh://-V/repo",
        server_url.replace("//", f"//me:{secret}@") + "/tool.git",
        server_url.replace("//", f"//{secret}@") + "/tool.git",
        f"{server_url}/page?access_token={secret}",
    ):
        assert secret not in cli("refs", "add", "--", address, status=2).stderr
    cli("refs", "add", repo.root, "--subpath", "../up", status=2)
    cli("refs", "add", repo.root, "--id", "../up", status=2)
    cli("refs", "add", repo.root, "--subpath", "missing", status=1)
    cli("refs", "add", f"{server_url}/missing", status=1)
    assert cli.json("refs", "list")["refs"] == [] and not marker.exists()
    assert not [f for f in home.rglob("*") if f.is_file() and secret.encode() in f.read_bytes()]


def test_url_is_detected_as_repository_or_page(cli, vault, repo, server_url):
    repo.run_git("clone", "--bare", ".", "../served")
    repo.run_git("-C", "../served", "update-server-info")
    assert cli.json("refs", "add", f"{server_url}/served")["files"] == 3
    page = "<html><title>Clay</title><body><article><h1>Clay</h1><p>{}</p></article></body></html>"
    repo.write("clay.html", page.format("Stoneware shrinks as it dries in the air. " * 9))
    assert cli.json("refs", "add", f"{server_url}/tool/clay.html")["type"] == "page"
    repo.write("clay.html", page.format("Porcelain shrinks as it dries in the air. " * 9))
    assert (
        run_update(cli, "clay")["pages"]
        == cli.search_paths("porcelain", "--scope", "sources")
        != []
    )
    assert cli.search_paths("stoneware") == []


def test_remove_deletes_mirror_and_undo_restores_it(cli, vault, mirror, home):
    before = vault.snapshot()
    assert sorted(cli.json("refs", "remove", mirror["url"])["removed"]) == [SETUP, GUIDE]
    assert not (vault / MIRROR).exists() and not list((home / ".cache").rglob("refs/*/HEAD"))
    cli("undo")
    assert vault.snapshot() == before


def test_add_with_force_resolves_conflict(cli, vault, repo, mirror):
    vault.write(GUIDE, vault.read(GUIDE).replace("Warm", "Heat"))
    repo.commit_files({"docs/guide.md": TEXT.replace("Warm", "Fire")})
    add_command = ("refs", "add", repo.root, "--subpath", "docs")
    assert "--force" in cli(*add_command, status=1).stderr
    cli(*add_command, "--force")
    assert "Fire the" in vault.read(GUIDE)


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        ("refs add", "`awiki refs add` takes a reference"),
        ("refs list tool", "`awiki refs list` takes no reference"),
        ("refs update --subpath docs", "--subpath is valid only with `add`"),
        ("refs remove tool --force", "--force is valid only with `add` or `update`"),
        ("follow remove", "`awiki follow remove` takes a handle"),
        ("follow list --full", "--full is valid only with `update`"),
        ("source add", "`awiki source add` takes a directory"),
        ("source scan --id code", "--id is valid only with `add`"),
        ("source list --full", "--full is valid only with `scan`"),
    ],
)
def test_subscription_commands_reject_invalid_arguments(cli, arguments, expected_error):
    assert expected_error in cli(*arguments.split(), status=2).stderr


def test_restructuredtext_is_mirrored_as_markdown(cli, vault, repo):
    repo.commit_files({"docs/kiln.rst": "Kiln\n====\n\n.. code-block:: sh\n\n   fire\n"})
    cli("refs", "add", repo.root.as_uri())
    [note] = vault.root.glob("raw/refs/*/*kiln.md")
    assert note.read_text().endswith("\n# Kiln\n\n```sh\nfire\n```\n")

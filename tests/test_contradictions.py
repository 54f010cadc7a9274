"""Similar and contradicting pages, in `save` and `curate`."""

import pytest

from awiki.markdown.note import Note
from awiki.pages import similarity

OLD = ("Session storage", "Sessions are stored in Redis, with a TTL of one day.")
NEW = (
    "Sessions move to Postgres",
    "Eviction logged users out, so sessions are now stored in Postgres.",
)


def save_page(cli, page, *options):
    return cli("save", "--title", page[0], *options, stdin=page[1]).stdout


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (OLD, NEW, True),
        (
            ("Pool size", "The pool is capped at 20."),
            ("Connections", "The pool is capped at 50."),
            True,
        ),
        (
            ("Fridays", "Deploys on Friday are fine."),
            ("Releases", "Never deploy on Fridays."),
            True,
        ),
        (
            ("Logs go to Datadog", "An agent ships them."),
            ("Logs go to Loki", "Use promtail."),
            True,
        ),
        (
            ("会话存储", "会话存储在Redis中。"),
            ("会话改用Postgres", "会话不再存储在Redis中。"),
            True,
        ),
        (OLD, ("Redis on staging", "Connect to Redis through the bastion."), False),
        (
            ("Pool size", "The pool is capped at 20."),
            ("Upload size", "Uploads are capped at 5 MB."),
            False,
        ),
    ],
)
def test_has_possible_conflict(old, new, expected):
    profiles = [similarity.Profile(title, "note", Note("", body)) for title, body in (new, old)]
    assert similarity.Comparator(profiles).has_possible_conflict(*profiles) is expected


def test_save_offers_command_that_settles_contradiction(cli, vault):
    save_page(cli, OLD)
    save_page(cli, ("Image storage", "Thumbnails are stored on the CDN for one day."))
    output = save_page(cli, NEW)
    assert "may contradict research/session-storage.md" in output and "image" not in output
    (pair,) = cli.json("curate")["contradictions"]
    assert pair["older_path"] == "research/session-storage.md"
    cli(*output.splitlines()[-1].split()[1:])
    assert "status: superseded" in vault.read(pair["older_path"])
    assert cli.json("curate")["contradictions"] == []
    assert "session-storage" not in save_page(cli, ("Session store", OLD[1]))


def test_own_notes_of_adopted_vault_are_not_paired(cli, directory):
    for title, body in (OLD, NEW):
        directory.write(f"Notes/{title}.md", body)
    cli("init", directory.root)
    cli("config", "set", "context.folders", "Notes")
    assert cli.json("curate")["contradictions"] == []
    cli("save", "--page", NEW[0], "--type", "decision")
    assert len(cli.json("curate")["contradictions"]) == 1


def test_linked_pair_is_settled(cli, vault):
    save_page(cli, OLD)
    save_page(cli, NEW)
    assert "may contradict the older" in cli("curate").stdout
    cli("link", OLD[0], NEW[0])
    assert "contradict" not in cli("curate").stdout


def test_page_of_other_project_or_being_superseded_is_not_named(cli, vault):
    save_page(cli, OLD, "--project", "mail")
    assert "session-storage" not in save_page(cli, NEW, "--project", "shop")
    assert cli.json("curate")["contradictions"] == []
    output = save_page(cli, ("Sessions", NEW[1]), "--project", "mail", "--supersedes", OLD[0])
    assert "session-storage" not in output

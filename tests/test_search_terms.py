"""Search finds words in properties, directories and canvases, and parts of compound terms."""

import json

import pytest

from awiki import Wiki

HASH = "4b7e91c0d2a85f36e1907cd4ab52f8e6730d19ac"


def search_paths(query):
    return [hit.path for hit in Wiki().search(query)]


def write_canvas(vault, path, text):
    card = {"id": "a1", "type": "text", "text": text, "x": 0, "y": 0, "width": 9, "height": 9}
    vault.write(path, json.dumps({"nodes": [card], "edges": []}, indent=1))


@pytest.mark.parametrize(
    ("query", "text", "distractor"),
    [
        ("C++", "The engine needs C++17 or later.", "The firmware is plain C."),
        ("C#", "Records need C#9.", "The firmware is plain C."),
        ("2.14.3", "The upgrade to v2.14.3 fixed it.", "2 hours, 14 workers, 3 retries, 14 jobs"),
        ("v2.14", "The upgrade to 2.14.3 fixed it.", "2 hours, 14 workers, 3 retries, 14 jobs"),
        ('"3.12"', "It runs on python3.12.", "3 of 12 jobs"),
        (".NET", "The client runs on .NET 8.", "Net revenue rose, but net margin fell."),
        (".net", "The server uses ASP.NET Core.", "See example.net for the net margin."),
        (HASH[:7], f"Caused by {HASH}.", "Lunch"),
        (HASH[:12], f"Caused by {HASH}.", "Lunch"),
        (HASH, f"Caused by {HASH[:9]}.", "Lunch"),
        ("Verbindung", "Die Datenbankverbindungen brechen ab.", "Die Erfindung"),
        ("hund", "Der Schäferhund bellt.", "Lunch"),
        ("§", "Retention follows § 147.", "Lunch"),
        ("?.", "Use `user?.name` here.", "Why? Lunch."),
        ("OPS-7731", "---\nticket: OPS-7731\n---\nThe queue stalled.", "Lunch"),
        ("Helsinki", "---\nhosts:\n  - site: Helsinki\n---\nThe queue stalled.", "Lunch"),
    ],
)
def test_term_is_found(vault, query, text, distractor):
    vault.write("research/expected.md", text)
    vault.write("research/distractor.md", distractor)
    assert search_paths(query)[:1] == ["research/expected.md"]


def test_directory_name_is_found_until_page_is_moved(vault):
    page = vault.write("Clients/Northwind/kickoff.md", "Scope agreed.")
    assert search_paths("northwind") == ["Clients/Northwind/kickoff.md"]
    page.rename(vault / "kickoff.md")
    assert search_paths("northwind") == []


def test_canvas_text_is_found_and_follows_edits(cli, vault):
    write_canvas(vault, "projects/topology.canvas", "# Sites\nThe failover replica is in Malmö.")
    (hit,) = Wiki().search("replica malmö")
    assert (hit.path, hit.title) == ("projects/topology.canvas", "topology")
    assert "failover" in cli("show", hit.path, "--lines", hit.line).stdout
    assert "topology" not in cli("list").stdout + cli("lint").stdout
    write_canvas(vault, "projects/topology.canvas", "The standby is in Oslo.")
    assert (search_paths("replica"), search_paths("standby")) == ([], [hit.path])


def test_canvas_in_private_directory_is_not_found(cli, vault):
    write_canvas(vault, "Diary/plans.canvas", "Resign in March.")
    assert search_paths("resign") == ["Diary/plans.canvas"]
    cli("config", "set", "private_folders", "Diary")
    assert search_paths("resign") == search_paths("plans") == []


def test_backtracking_regex_is_refused(cli, vault):
    vault.write("research/a.md", "a" * 40 + "!")
    assert "simplify it" in cli("search", "-e", "(a+)+$", status=2).stderr

"""The DUPLICATE rule: near-identical pages, and notes that only share a template."""

import random

import pytest


def generate_text(seed, word_count, letters="abcdefghijklmnop", separator=" "):
    rng = random.Random(seed)
    return separator.join("".join(rng.choices(letters, k=4)) for _ in range(word_count)) + "\n"


@pytest.fixture
def find_duplicates(cli, vault):
    def run_rule(*args):
        findings = cli.json("lint", "--only", "DUPLICATE", *args)["findings"]
        return [(finding["path"], finding["target"]) for finding in findings]

    return run_rule


def test_edited_copy_is_reported_with_older_page_as_target(vault, find_duplicates):
    text = generate_text(1, 80)
    vault.write("z.md", f"---\ncreated: 2025-01-01\n---\n# Old\n{text}")
    vault.write("a.md", f"---\ncreated: 2026-01-01\n---\n# New\n{text[:100]}changed {text[105:]}")
    vault.write("half.md", generate_text(2, 80) + generate_text(3, 80))
    vault.write("other half.md", generate_text(2, 80) + generate_text(4, 80))
    assert find_duplicates() == [("a.md", "z.md")]
    assert find_duplicates("z.md") == [("z.md", "a.md")]


def test_duplicate_is_detected_in_text_without_spaces(vault, find_duplicates):
    text = generate_text(1, 40, "数据库连接池耗尽会导致超时重试策略", "")
    vault.write("a.md", text)
    vault.write("b.md", text + "完")
    assert find_duplicates() == [("b.md", "a.md")]


def test_many_exact_copies_give_one_finding_each(vault, find_duplicates):
    for number in range(8):
        vault.write(f"{number}.md", generate_text(1, 60))
    assert find_duplicates() == [(f"{number}.md", "0.md") for number in range(1, 8)]


@pytest.mark.parametrize("note_count", [3, 30])
def test_notes_sharing_template_are_not_duplicates(vault, find_duplicates, note_count):
    for number in range(note_count):
        vault.write(f"n{number}.md", generate_text("form", 200) + generate_text(number, 15))
    assert find_duplicates() == []


def test_copy_is_detected_among_notes_sharing_template(vault, find_duplicates):
    for number in range(10):
        vault.write(f"n{number}.md", generate_text("form", 200) + generate_text(number, 50))
    vault.write("the copy.md", "# Copy\n" + vault.read("n3.md"))
    assert find_duplicates() == [("the copy.md", "n3.md")]


def test_unfilled_templates_stubs_sources_and_private_notes_are_ignored(vault, find_duplicates):
    vault.write("templates/day.md", generate_text("form", 100))
    for name in ("a", "b"):
        vault.write(f"day {name}.md", generate_text("form", 100))
        vault.write(f"stub {name}.md", "To do.\n")
    vault.write("page.md", generate_text(1, 100))
    vault.write("raw/source.md", generate_text(1, 100))
    vault.write("diary.md", "---\nprivate: true\n---\n" + generate_text(1, 100))
    assert find_duplicates() == []


def test_findings_are_complete_above_fork_threshold(vault, cli):
    for number in range(1100):
        vault.write(f"n{number}.md", generate_text(number, 40))
    vault.write("the copy.md", vault.read("n7.md") + "[[gone]]\n")
    findings = cli.json("lint", "--only", "DUPLICATE,LINK")["findings"]
    assert [(finding["code"], finding["target"]) for finding in findings] == [
        ("LINK", "gone"),
        ("DUPLICATE", "n7.md"),
    ]


def test_duplicate_cache_is_invalidated_by_edits_and_new_templates(vault, find_duplicates):
    text = generate_text(1, 80)
    vault.write("a.md", text)
    vault.write("b.md", generate_text(2, 80))
    assert find_duplicates() == []
    vault.write("b.md", text + "More.\n")
    assert find_duplicates() == find_duplicates() == [("b.md", "a.md")]
    vault.write("templates/Form.md", text)
    assert find_duplicates() == []

"""`<private>` spans in saved text, and the tag as ordinary text in a code span."""

import pytest

from awiki.conversations.content_filter import remove_filtered_spans


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a <private>x</private> b", "a  b"),
        ("a <PRIVATE>x <private>y</private> z</private> b", "a  b"),
        ("a <private>x", "a "),
        ("Use `<private>` or ``<private>`` here.", "Use `<private>` or ``<private>`` here."),
        ("`a` <private>x</private> `b`", "`a`  `b`"),
        ("a ` b\n<private>x</private>\nc ` d", "a ` b\n\nc ` d"),
        ("a <private>x `</private>` y</private> b", "a  b"),
        ("```\n<private>x</private>\n```", "```\n\n```"),
    ],
)
def test_span_is_removed_unless_its_tag_is_in_code_span(text, expected):
    assert remove_filtered_spans(text) == expected


def test_save_drops_private_spans_and_warns(cli, vault):
    text = "Notes on `<private>`. <private>lymphoma</private> Kept."
    process = cli("save", "--title", "Visit <private>oncology</private>", stdin=text)
    cli("save", "--page", "Visit", "--append", stdin="More. <private>biopsy")
    stored = str(vault.snapshot())
    assert "<private> to </private>" in process.stderr
    assert "Notes on `<private>`.  Kept." in stored
    assert "More." in stored
    assert not any(word in stored for word in ("lymphoma", "oncology", "biopsy"))


def test_replacing_text_keeps_span_that_page_already_has(cli, vault):
    vault.write("mine.md", "Old. <private>typed by hand</private>\n")
    text = "New. <private>typed by hand</private> <private>added</private>"
    cli("save", "--page", "mine", "--replace", "--force", stdin=text)
    assert vault.read("mine.md").strip() == "New. <private>typed by hand</private>"

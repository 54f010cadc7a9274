"""Links are found, resolved and rewritten by Obsidian's rules."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from awiki import Wiki
from awiki.index.link_graph import LinkGraph
from awiki.markdown import link_edit, links, markup, names

LINK_CASES = json.loads(
    (Path(__file__).parent / "data/link-cases.json").read_text(encoding="utf-8")
)


@pytest.mark.parametrize("case", LINK_CASES["cases"], ids=lambda case: case["why"])
def test_link_resolves_to_expected_paths(directory, case):
    for path, text in {**LINK_CASES["files"], case["from"]: case["text"]}.items():
        directory.write(path, text)
    edges = LinkGraph(Wiki(directory.root).vault).edges[case["from"]]
    assert [edge[0] for edge in edges] == case["links"]


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("a.md", "[[x#H]] ![[x|90]]", "[[it's (new)#H|Old]] ![[it's (new)|90]]"),
        ("a.md", "[![i](x)](<x>)", "[![i](it's%20%28new%29)](<it's (new)>)"),
        (
            "a.md",
            "[[x]] | b\n-|-\n[[x]] | c\n\n[[x]] | d",
            "[[it's (new)\\|Old]] | b\n-|-\n[[it's (new)\\|Old]] | c\n\n[[it's (new)|Old]] | d",
        ),
        (
            "a.md",
            "---\r\né: &a '[[x]]' # kept\r\nb: >-\r\n  [[x]]\r\nc: *a\r\n---\r\n",
            "---\r\né: &a '[[it''s (new)|Old]]' # kept\r\n"
            'b: "[[it\'s (new)|Old]]"\r\nc: *a\r\n---\r\n',
        ),
        (
            "a.canvas",
            '{"nodes":[{"file":"x"},\t{"text":"`[[x]]`\\n[[x]] \\ud83d"}]}',
            '{"nodes":[{"file":"it\'s (new)"},\t{"text":"`[[x]]`\\n[[it\'s (new)|Old]] \\ud83d"}]}',
        ),
    ],
)
def test_link_edits_preserve_surrounding_text(path, before, after):
    edits = [
        link_edit.LinkEdit(link, "it's (new)", "Old") for link in links.parse_links(path, before)
    ]
    assert link_edit.apply_link_edits(before, edits) == after


TOKENS = [
    *("[[", "]]", "[", "]", "](", ")", "(", "<", "![", "[[a]]", "[a](b)", "[a](b \"", "[^a]: "),
    *("`", "` ``", "```\n", "$", "$a ", "$$", "a$$ ", "<!--", "<div>\n", "\\", "|", "#", "%"),
    *("\n", "\r\n", " ", "\t", "> ", "- ", "-|\n", "---\n", "a: ", '"', '"text":"', "é"),
]  # fmt: skip


@given(st.lists(st.sampled_from(TOKENS), max_size=40).map("".join))
def test_link_offsets_match_source_text_for_any_input(text):
    assert len(markup.mask_non_prose(text)) == len(text)
    for link in links.parse_links("a.md", text):
        assert link.location == "property" or text[link.start : link.end] == link.source_text
    for link in links.parse_links("a.canvas", json.dumps({"text": text})):
        assert link.source_text in text


@pytest.mark.parametrize("token", TOKENS)
def test_long_token_run_does_not_mask_preceding_link(token):
    """The input is large enough that a parser with quadratic time would not finish."""
    text = "[[first]] `$\n\n" + token * (200_000 // len(token))
    assert links.parse_links("a.md", text)[0].target == "first"
    assert links.parse_links("a.canvas", '"file":"first",' + text)[0].target == "first"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[[a]]", ("a", "", "")),
        ("[[d/a#H#I|x|y#z]]", ("d/a", "#H#I", "x|y#z")),
        ("[[a#H\\|x]]", ("a", "#H", "x")),
        ("[[#^id]]", ("", "#^id", "")),
        ("[[ C# tips ]]", (" C", "# tips ", "")),
        ("a#H|x", ("a", "#H", "x")),
        ("[[a", ("[[a", "", "")),
    ],
)
def test_split_wikilink_returns_target_anchor_and_display(text, expected):
    assert names.split_wikilink(text) == expected

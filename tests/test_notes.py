import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from awiki.markdown import frontmatter, passages, yaml_edit, yaml_text
from awiki.markdown.note import Note

YAML_BLOCK = (
    "# top\ntitle: 'Old é😀'  # why\n\ntags:\n- a  # first\n# between\n- b\n"
    "text: |\n  one\n  two\nempty:\nflow: {x: 1, y: [2]}\nlast: no\n"
)
PROPERTY_VALUES = st.text(max_size=20) | st.lists(st.text(max_size=8), min_size=1, max_size=3)


def test_yaml_scalars_load_as_strings():
    text = "a: no\nb: 12:30\nc: 2026-13-45\nd: 010\ne: =\nf:\ng: null\n"
    assert list(yaml_text.load_mapping(text).values()) == [
        "no",
        "12:30",
        "2026-13-45",
        "010",
        "=",
        "",
        "",
    ]


@given(st.text() | st.sampled_from(["no", "1e3", "1234e56", "~", "2026-02-30", "a: b", "a #b"]))
def test_dumped_string_round_trips(text):
    dumped = (
        yaml_text.dump_mapping({"key": text, "list": [text]})
        + f"flow: {yaml_text.dump_inline([text])}"
    )
    expected = {"key": text, "list": [text], "flow": [text]}
    assert yaml_text.load_mapping(dumped) == yaml.safe_load(dumped) == expected


@given(
    st.sampled_from([*yaml_text.load_mapping(YAML_BLOCK), "new"]),
    PROPERTY_VALUES | st.none(),
    st.booleans(),
)
def test_property_update_preserves_other_lines(key, value, use_crlf):
    text = f"---\n{YAML_BLOCK}---\nBody\n---\n".replace("\n", "\r\n" if use_crlf else "\n")
    before, after = Note("", text), Note("", frontmatter.update_properties(text, {key: value}))
    expected = {k: v for k, v in {**before.properties, key: value}.items() if v is not None}
    assert (after.properties, after.body) == (expected, before.body)
    edited_line_prefixes = {"tags": ("- ", "# between"), "text": ("  ",)}.get(key, ())
    unchanged_lines = [
        line for line in text.splitlines(True) if not line.startswith((key, *edited_line_prefixes))
    ]
    remaining_lines = iter(after.text.splitlines(True))
    assert all(line in remaining_lines for line in unchanged_lines)


@pytest.mark.parametrize(
    ("before", "keys", "value", "after"),
    [
        ("a:\n- x  # c\n", ["a"], ["x", "z"], "a:\n- x  # c\n- z\n"),
        ("a:\n    b: 1\nc: 2", ["a", "d"], True, "a:\n    b: 1\n    d: true\nc: 2\n"),
        ("a:  # c\n", ["a", "b"], "x", "a:  # c\n  b: x\n"),
        ("# only\n", ["a"], 1, "# only\na: 1\n"),
        ('{"a": 1}\n', ["b"], "x", '{"a": 1, b: x}\n'),
        ("a: {b: 1}\nc: 2\n", ["a", "b"], None, "a: {}\nc: 2\n"),
        ("a:\n  b: 1\nc: 2\n", ["a", "b"], None, "a: {}\nc: 2\n"),
    ],
)
def test_yaml_edit_preserves_existing_style(before, keys, value, after):
    assert yaml_edit.set_value(before, keys, value) == after


def test_property_update_creates_missing_frontmatter():
    assert (
        frontmatter.update_properties("\ufeffHi\r\n", {"a": "b"})
        == "\ufeff---\r\na: b\r\n---\r\nHi\r\n"
    )


@pytest.mark.parametrize(
    ("block", "expected_error"),
    [
        ("a: 1\na: 2", "twice"),
        ("a: 1\nb: c: d", "line 3"),
        ("a:\n\tb: c", "line 3: indent with spaces"),
        ("just words", "name: value"),
        ("a: " + "[" * 5000, "depth"),
        (
            "k0: &k0 [x, x]\n"
            + "".join(f"k{n + 1}: &k{n + 1} [*k{n}, *k{n}]\n" for n in range(40)),
            "aliases",
        ),
    ],
)
def test_invalid_frontmatter_sets_parse_error_and_body_is_parsed(block, expected_error):
    note = Note("a.md", f"---\n{block}\n---\n# Title\n")
    assert expected_error in note.parse_error
    assert (note.properties, note.title) == ({}, "Title")


def test_frontmatter_with_cr_newlines_is_parsed():
    assert Note("a.md", "---\rtitle: A\r---\r").properties == {"title": "A"}


def test_headings_have_level_text_and_line():
    text = (
        "---\na: b\n---\n# C# ##\n#tag\n\nUnder\n===\n\n- item\n---\n```\n# code\n```\n## `x`\r\n"
    )
    headings = [(h.level, h.text, h.line) for h in Note("", text).headings]
    assert headings == [(1, "C#", 4), (1, "Under", 7), (2, "`x`", 15)]


def test_tags_exclude_code_numbers_anchors_and_urls():
    text = "---\ntag: one, two\n---\n#a/b, #2026 x#y `#code` #日本語。 [[A #part]] https://a/#b\n"
    assert Note("", text).tags == ["one", "two", "a/b", "日本語"]


@given(st.lists(st.sampled_from(["\n", "\n\n", "word ", "x" * 400, ". ", "# H"]), max_size=60))
def test_passages_preserve_text_and_line_numbers(segments):
    text = "".join(segments)
    result = passages.split_passages(text, 1)
    assert "".join("".join(passage.split()) for _, passage in result) == "".join(text.split())
    lines = text.split("\n")
    assert all(passage.split("\n")[0] in lines[line - 1] for line, passage in result)

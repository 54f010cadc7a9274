"""Parsing succeeds for any note or bundle, in time linear in its size."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fuzz_targets
from awiki import AwikiError, Wiki
from awiki.core import redaction
from awiki.markdown.note import Note
from conversations import Chat
from faults import FINISHED, limit_resources, run_in_child

BUNDLE_HEADER = "---\ntype: conversation\nagent: a\nsession_id: s\ntitle: T\n---\n## user\n\n"
TOKENS = [
    *("[[", "]]", "](", "![", "[a](b \"", "[[a]]", "`", "` ``", "```\n", "~~~", "$a ", "$$ "),
    *("<!--", "<pre>\n", "<private>", "\\", " #a", "# a\n", "a\n=\n", "%%", "^a ", "é", "\ufeff"),
    *("\n", "\r", "\r\n", " ", "\t", "> ", ">", "- ", "1. ", "---\n", "a: ", '"', "&a ", "*a"),
    *("## user\n", "password=", "://a:", "-----BEGIN ", "eyJ", "aA"),
]  # fmt: skip
texts = st.lists(st.sampled_from(TOKENS), max_size=30).map("".join)


@given(texts, texts)
def test_any_note_can_be_read_and_edited(frontmatter, body):
    fuzz_targets.check_note(body)
    fuzz_targets.check_note(f"---\na: {frontmatter}\n---\n{body}")


@given(texts)
def test_any_bundle_is_rejected_or_stored(text):
    fuzz_targets.check_bundle(BUNDLE_HEADER + text)


@pytest.mark.parametrize("token", TOKENS)
def test_repeated_token_is_parsed_within_resource_limits(token):
    """At this input size, a quadratic algorithm would exceed the CPU limit."""
    text = token * (100_000 // len(token))

    def parse_text():
        limit_resources(cpu_seconds=15, extra_megabytes=300)
        for prefix in ("", "---\n"):
            fuzz_targets.check_note(f"{prefix}{text}x")
        fuzz_targets.check_bundle(BUNDLE_HEADER + text)
        redaction.redact_secrets(text)

    assert run_in_child(parse_text) == FINISHED


@pytest.mark.parametrize("source", ["claude", "codex", "pi", "gemini", "cursor", "qwen", "copilot"])
@pytest.mark.parametrize("record", ["{}", "[]", "null", '{"$set": {"messages": [{}]}}'])
def test_malformed_transcript_record_is_skipped(tmp_path, source, record):
    (file := tmp_path / "session-1.jsonl").write_text(f'{{"sessionId": "s"}}\n{record}\n')
    fuzz_targets.check_transcript(source, str(file))


def test_lone_surrogate_does_not_corrupt_conversation_properties(vault, home):
    Chat(home).add_exchange("Why is checkout slow \ud83d")
    (stored,) = Wiki().sync().filed
    assert Note("", vault.read(stored.path)).properties["title"] == "Why is checkout slow ?"


def test_non_utf8_property_is_rejected(cli, vault):
    result = cli("save", "--title", "A", "--project", "caf\udce9", stdin="Text.", status=1)
    assert "not valid UTF-8" in result.stderr


def test_unencodable_file_name_is_rejected(vault):
    with pytest.raises(AwikiError, match="cannot name a file"):
        Wiki().save("Text.", title="A", topic="\ud83d")

"""Any source, export, transcript or cue is rejected with an AwikiError or gives a valid result."""

import copy
import io
import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pptx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import documents
import fuzz_targets
from awiki.sources.converters import zip_container
from faults import FINISHED, limit_resources, run_in_child
from fuzz import EDGE_CASE_VALUES

TRANSCRIPTS = Path(__file__).parent / "data" / "transcripts"
MARKDOWN_TOKENS = ["a", " ", "\n", "\n\n", "[[a]]", "![[a]]", " #a", "```", "`", "\\", "---", "é"]
# Each value is the prefix of a file, and the tokens of its format.
TEXT_FORMATS = {
    "a.html": ("<title>T</title>", [
        *("<pre>", "</pre>", "<code>", "</code>", "<table>", "<tr>", "<td>", "<td colspan=9999>"),
        *("<th rowspan=-1>", "<ul>", "<ol start=²>", "<li>", "<blockquote>", "<h1>", "<br>"),
        *("<a href='http://['>", "<a href='/a b)'>", "</a>", "<img src=a alt='![[a]]'>", "<b>"),
        *("<div class=answer>", "</div>", "<details>", "<math>", "<dl><dt>", "<dd>", "&#0;"),
        *("<base href='//['>", "<meta charset=idna>", "<style>a{", "<!--", "<h2>", "&#1;"),
        "<pre class='language-`'>",
    ]),
    "a.rst": ("", [
        *("====\n", "T\n=\n", "::\n\n  ", ".. code:: ", ".. note:: ", ".. include:: ", "\n   "),
        *(".. image:: ", ".. raw:: html\n\n  <b>", ".. |a| replace:: |a|\n", "|a|", "a_"),
        ".. _a: ",
        *(":ref:`", "[1]_", ".. [1] ", "+--+\n|a |\n", ".. list-table::\n\n  * - ", ":a: ", "* "),
        *(".. csv-table::\n\n  ", ".. math:: ", ".. py:function:: ", ".. toctree::\n\n  ", "\x01"),
    ]),
    "a.eml": ("Subject: S\n", [
        *("From: ", "To: ", "Date: ", "<", "@", '"', "(", ",", ":;", "=?utf-8?q?=00=FF?=", "\n "),
        *("Content-Type: text/html\n", "Content-Type: multipart/mixed; boundary=b\n", "\n--b\n"),
        *("Content-Type: message/rfc822\n", "Content-Type: multipart/alternative; boundary=b\n"),
        *("Content-Type: text/plain; format=flowed; charset=", "utf-7", "+2AA-", "hex", "*=", "> "),
        *("Content-Transfer-Encoding: base64\n", "Content-Disposition: attachment; filename"),
    ]),
    "a.vtt": ("WEBVTT\n\n00:01.000 --> 00:02.000\n", [
        *("\n\n00:03.000 --> 00:04.000\n", "99:99:99.999", " --> ", "<v ", "<v A>", ">", "<"),
        *("&#0;", "&#xD800;", "NOTE ", "\r", "9" * 50),
    ]),
}  # fmt: skip
CUE_TOKENS = [
    *("a", "src", "/", "..", ".py", "*", "**", "?", "[", "]", "[!", "-", "{", "}", ",", "\\", " "),
    *("'", '"', "$(", ")", "`", "&&", ";", "<<E\n", "\n", "sudo ", "sh -c ", "A=1 ", "\x1b[", "İ"),
    *(":1", ":2-1", " | p | 0f", "#", "\ud800"),
]
MEMORY_TOKENS = [
    *("---\n", "name: ", "type: user\n", "metadata:\n  ", "modified: ", "0000-00-00", "9999-12-31"),
    *("# Task Group: ", "## User preferences\n", "applies_to: cwd=", "updated_at=", "- ", "["),
    *("[a](a.md)", "<private>", "# ", "&a ", "*a", "title: ", "thread_id: ", "cwd: ", "\0"),
]  # fmt: skip
CLAUDE_RECORD = {
    "uuid": "a",
    "name": "Keys",
    "created_at": "2025-03-04T12:00:00Z",
    "chat_messages": [
        {"sender": "human", "text": "Why?", "attachments": [{"extracted_content": "Log"}]},
        {"sender": "assistant", "content": [{"type": "tool_use", "input": {"content": "a"}}]},
    ],
}
MEMORIES = {"conversations_memory": "Prefers Rust.", "project_memories": {"a": "Due in May."}}
NOTEBOOK = documents.make_notebook(
    {"cell_type": "markdown", "source": ["# Title"]},
    {
        "cell_type": "code",
        "source": "a",
        "outputs": [
            {"output_type": "stream", "text": ["b"]},
            {"output_type": "error", "traceback": ["c"], "ename": "E", "evalue": "d"},
            {"output_type": "display_data", "data": {"text/html": "<table><td>e"}},
        ],
    },
)
edge_case_values = st.sampled_from((*EDGE_CASE_VALUES, 10**30, "9999-12-31T23:59:59-23:59"))


def join_tokens(tokens):
    return st.lists(st.sampled_from([*tokens, *MARKDOWN_TOKENS]), max_size=25).map("".join)


def list_slots(value):
    """Return the container and key of each value that is nested in the JSON `value`."""
    keys = value if isinstance(value, dict) else range(len(value)) if type(value) is list else ()
    return [slot for key in keys for slot in [(value, key), *list_slots(value[key])]]


def draw_mutated_json(data, value):
    """Return a copy of `value` in which up to three nested values are edge cases."""
    slots = list_slots(value := copy.deepcopy(value))
    for index in data.draw(st.lists(st.integers(0, len(slots) - 1), min_size=1, max_size=3)):
        container, key = slots[index]
        container[key] = copy.deepcopy(data.draw(edge_case_values))
    return value


@pytest.mark.parametrize("name", TEXT_FORMATS)
@given(data=st.data())
def test_any_text_document_is_rejected_or_converted(name, data):
    prefix, tokens = TEXT_FORMATS[name]
    fuzz_targets.check_source(name, (prefix + data.draw(join_tokens(tokens))).encode())


@pytest.mark.parametrize("name", ["a.html", "a.eml", "a.vtt"])
def test_repeated_token_is_converted_within_resource_limits(name):
    prefix, tokens = TEXT_FORMATS[name]

    def convert_documents():
        limit_resources(cpu_seconds=30, extra_megabytes=400)
        for token in tokens:
            fuzz_targets.check_source(name, (prefix + token * (30_000 // len(token))).encode())

    assert run_in_child(convert_documents) == FINISHED


@given(data=st.data())
def test_any_notebook_is_rejected_or_converted(data):
    notebook = draw_mutated_json(data, json.loads(NOTEBOOK))
    fuzz_targets.check_source("a.ipynb", json.dumps(notebook).encode())


@pytest.fixture(scope="module")
def archives():
    presentation = pptx.Presentation()
    presentation.slides.add_slide(presentation.slide_layouts[1]).shapes.title.text = "Capacity"
    for layout in [*presentation.slide_layouts][2:]:
        presentation.slide_layouts.remove(layout)
    presentation.save(buffer := io.BytesIO())
    return {
        "a.docx": documents.make_docx([("Heading1", "Pools"), ("", "Text")]),
        "a.xlsx": documents.make_xlsx({"A1": "Pool", "B2": 1.5}),
        "a.pptx": buffer.getvalue(),
        "a.epub": documents.make_zip(documents.EPUB_MEMBERS),
    }


@pytest.mark.parametrize("name", ["a.docx", "a.xlsx", "a.pptx", "a.epub"])
@given(data=st.data())
def test_any_damaged_archive_is_rejected_or_converted(archives, name, data):
    content = bytearray(archives[name])
    if data.draw(st.booleans()):
        content[-data.draw(st.integers(1, len(content)))] = data.draw(st.integers(0, 255))
    else:
        members = zip_container.read_members(archives[name])
        member = data.draw(st.sampled_from(sorted(members)))
        # Odd indexes are attribute values and text nodes.
        segments = re.split(rb'((?<==")[^"]*|(?<=>)[^<]+)', members[member])
        index = data.draw(st.integers(0, len(segments) - 1))
        segments[index] = data.draw(join_tokens(["-1", "9" * 20, "../", "%00", "&#0;"])).encode()
        content = documents.make_zip({**members, member: b"".join(segments)})
    fuzz_targets.check_source(name, bytes(content))


@pytest.mark.parametrize("record", [documents.build_chatgpt_record(1), CLAUDE_RECORD, MEMORIES])
@given(data=st.data())
def test_any_export_record_is_reported_or_imported(tmp_path, record, data):
    (path := tmp_path / "export.json").write_text(json.dumps([draw_mutated_json(data, record)]))
    fuzz_targets.check_import(str(path))


@pytest.mark.parametrize("value", [93, 255])
def test_export_archive_with_any_damaged_byte_is_rejected_or_imported(tmp_path, value):
    content = documents.make_zip({"é/conversations.json": json.dumps([CLAUDE_RECORD])})
    for offset in range(len(content)):
        path = tmp_path / "export.zip"
        path.write_bytes(content[:offset] + bytes([value]) + content[offset + 1 :])
        fuzz_targets.check_import(str(path))


@given(text=join_tokens(MEMORY_TOKENS))
def test_any_memory_file_is_reported_or_imported(directory, text):
    for name in ("MEMORY.md", "a.md"):
        directory.write(f".claude/projects/a/memory/{name}", f"---\n{text}\n---\n{text}")
    for name in ("MEMORY.md", "memory_summary.md", "rollout_summaries/a.md"):
        directory.write(f".codex/memories/{name}", text)
    fuzz_targets.check_import(str(directory.root))


@given(values=st.lists(edge_case_values, min_size=7, max_size=7))
def test_any_claude_mem_row_is_reported_or_imported(tmp_path, values):
    (path := tmp_path / "claude-mem.db").unlink(missing_ok=True)
    row = [v if isinstance(v, float | None) else str(v).encode(errors="replace") for v in values]
    columns = (
        "memory_session_id, project, title, facts, files_modified, created_at, created_at_epoch"
    )
    with closing(sqlite3.connect(path, autocommit=True)) as db:
        db.execute("PRAGMA synchronous = OFF")
        db.execute(f"CREATE TABLE observations ({columns.replace(',', ' TEXT,')})")
        db.execute(f"INSERT INTO observations VALUES ({'CAST(? AS TEXT), ' * 6}?)", row)
    fuzz_targets.check_import(str(path))


@pytest.mark.parametrize("host", ["qwen", "copilot", "codex"])
@given(data=st.data())
def test_any_transcript_is_rejected_or_stored(tmp_path, host, data):
    sample = min((TRANSCRIPTS / host).rglob("*.jsonl"))
    records = draw_mutated_json(data, list(map(json.loads, sample.read_bytes().splitlines())))
    (path := tmp_path / sample.name).write_text("".join(f"{json.dumps(r)}\n" for r in records))
    fuzz_targets.check_transcript(host, str(path))


@given(data=st.data())
def test_any_opencode_2_message_is_skipped_or_stored(tmp_path, data):
    path = shutil.copy(TRANSCRIPTS / "opencode2/opencode.db", tmp_path)
    with closing(sqlite3.connect(path, autocommit=True)) as db:
        db.execute("PRAGMA synchronous = OFF")
        rows = db.execute("SELECT rowid, data FROM session_message").fetchall()
        row_id, text = data.draw(st.sampled_from(rows))
        text = json.dumps(draw_mutated_json(data, json.loads(text)))
        db.execute("UPDATE session_message SET data = ? WHERE rowid = ?", (text, row_id))
    fuzz_targets.check_transcript("opencode", str(path))


@given(join_tokens(CUE_TOKENS))
def test_any_cue_or_citation_is_parsed(text):
    fuzz_targets.check_cue(text)

"""Ingesting reStructuredText, notebooks, e-mail, captions, Office documents, EPUB and bundles."""

import io
import sys
from datetime import date

import pptx
import pypdf
import pytest
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from awiki import Wiki
from awiki.markdown.note import Note
from awiki.sources import decoding, formats
from documents import EPUB_MEMBERS, make_docx, make_message, make_notebook, make_xlsx, make_zip

KEY = "ghp_" + "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8bC0dF2hJ4"


@pytest.fixture
def ingest_file(vault, directory):
    """Return a function that ingests `content` as the file `name`, and returns the result."""

    def run_ingest(name, content, **options):
        [result] = Wiki(vault.root).ingest(directory.write(name, content), **options).results
        return result

    return run_ingest


@pytest.fixture
def convert_file(vault, ingest_file):
    """Return a function that ingests `content` as the file `name`, and returns the page."""

    def get_page(name, content):
        result = ingest_file(name, content)
        assert result.action == "created", result.error
        return Note(result.path, vault.read(result.path))

    return get_page


RST_SOURCE = """\
=========
Replaying
=========

.. contents::

Call :func:`~ledger.replay` for $5, as :ref:`the guide <guide>` and `the FAQ`_ say.

.. _the FAQ: https://example.com/faq

Steps
-----

.. code-block:: python
   :linenos:
   :caption: replay.py

   def run():

       return 1

.. highlight:: sh

Then::

   ledger replay

.. py:function:: replay(day)
   :noindex:

   Replays *one* day.

   .. versionadded:: 2.1 With retries.

.. list-table::
   :header-rows: 1

   * - Pool
     - Size
   * - primary
     - 20
"""
RST_MARKDOWN = """
# Replaying

Call `replay` for \\$5, as the guide and [the FAQ](https://example.com/faq) say.

## Steps

replay.py

```python
def run():

    return 1
```

Then:

```sh
ledger replay
```

*function* `replay(day)`

Replays *one* day.

> **Added in version 2.1**
>
> With retries.

| Pool | Size |
| --- | --- |
| primary | 20 |
"""


@pytest.mark.parametrize("prefix, newline", [("", "\n"), ("\ufeff", "\r\n")])
def test_restructuredtext_becomes_markdown(vault, convert_file, prefix, newline):
    source = prefix + RST_SOURCE.replace("\n", newline)
    page = convert_file("guide.rst", source)
    assert (page.title, page.body) == ("Replaying", RST_MARKDOWN)
    assert vault.read("raw/assets/replaying-original.rst") == source


@pytest.mark.parametrize(
    "directive",
    [
        "include:: {}",
        "literalinclude:: {}",
        "raw:: html\n   :file: {}",
        "csv-table::\n   :file: {}",
    ],
)
def test_restructuredtext_reads_no_other_file(directory, convert_file, directive):
    other_file = directory.write("other.txt", "confidential")
    page = convert_file("a.rst", f"Text.\n\n.. {directive.format(other_file)}\n")
    assert "Text." in page.body and "confidential" not in page.body


def test_malformed_restructuredtext_keeps_its_text(convert_file):
    source = "Title\n=====\n\nAn *open `mark and missing_.\n\n+---+\n| cell |\n+--+\n\n|unknown|\n"
    body = convert_file("a.rst", source).body
    assert all(word in body for word in ("open", "mark", "missing", "cell", "unknown"))


def test_page_that_was_archived_as_code_still_updates(vault, ingest_file, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(formats._KIND_BY_EXTENSION, "rst", formats.CODE)
        path = ingest_file("guide.rst", "Old\n===\n").path
    assert ingest_file("guide.rst", "Old\n===\n").action == "unchanged"
    assert ingest_file("guide.rst", "New\n===\n", update=True).action == "updated"
    assert Note(path, vault.read(path)).body == "\n```rst\nNew\n===\n```\n"


def test_notebook_keeps_prose_code_and_outputs(convert_file):
    outputs = [
        {"output_type": "stream", "text": ["10%\r"]},
        {"output_type": "stream", "text": "\x1b[32mdone\x1b[0m\n"},
        {"output_type": "display_data", "data": {"image/png": "AAAA", "text/plain": "<Figure>"}},
        {
            "output_type": "execute_result",
            "data": {"text/plain": "a b", "text/html": "<table><tr><th>a<th>b<tr><td>1<td>2"},
        },
        {"output_type": "error", "ename": "KeyError", "evalue": "'x'", "traceback": []},
    ]
    notebook = make_notebook(
        {
            "cell_type": "markdown",
            "source": ["# Retries\n", "![plot](attachment:a.png)\n```\nopen"],
        },
        {"cell_type": "code", "source": "run()", "outputs": outputs},
    )
    assert convert_file("a.ipynb", "\ufeff" + notebook).body.split("\n\n") == [
        "\n# Retries\nImage: plot\n```\nopen\n```",
        "```python\nrun()\n```",
        "```text\ndone\n```",
        "*Image output*",
        "| a | b |\n| --- | --- |\n| 1 | 2 |",
        "```text\nKeyError: 'x'\n```\n",
    ]


def test_plain_email_is_decoded_and_escaped(convert_file):
    page = convert_file(
        "a.eml",
        b"From: Operations <ops@example.com>\r\nSubject: =?utf-8?q?Caf=C3=A9_outage?=\r\n"
        b"Date: Mon, 04 Jan 2027 09:00:00 +0000\r\nContent-Transfer-Encoding: quoted-printable\r\n"
        b"Content-Type: text/plain; charset=iso-8859-1; format=flowed\r\n\r\n"
        b"> Was it=20\r\n> down?\r\n\r\nThe caf=E9 was=20\r\noffline, [[see]] #this.\r\n\r\n"
        b"diff --git a/x b/x\r\n-old\r\n+new\r\n",
    )
    assert page.body.split("\n\n") == [
        "\n# Café outage",
        "- From: Operations \\<ops@example.com>\n- Date: Mon, 04 Jan 2027 09:00:00 +0000",
        "> Was it down?",
        "The café was offline, \\[\\[see\\]\\] \\#this.",
        "```diff\ndiff --git a/x b/x\n-old\n+new\n```\n",
    ]


@pytest.mark.parametrize(("label", "encoding"), [("gb2312", "gbk"), ("unknown", "utf-8")])
def test_email_with_an_inexact_charset_label_is_decoded(convert_file, label, encoding):
    message = f"Subject: A\nContent-Type: text/plain; charset={label}\n\n連接池\n"
    assert convert_file("a.eml", message.encode(encoding)).body == "\n# A\n\n連接池\n"


def test_multipart_email_has_one_body_and_names_its_attachments(convert_file):
    assert convert_file("a.eml", make_message(b"data")).body.split("\n\n")[1:] == [
        "Rich **version**.",
        "Attachment: dump.log (application/octet-stream)",
        "## Earlier",
        "First message.\n",
    ]


def test_rolling_captions_keep_a_line_that_another_speaker_repeats(convert_file):
    cues = ["<v Ana>Ship <00:01.500>it?", "<v\xa0Bo>Yes.", "<v Cy>Yes.", "<v Cy>Yes."]
    text = "".join(f"\n00:0{n}.000 --> 00:09.000\n{cue}\n" for n, cue in enumerate(cues))
    paragraphs = convert_file("a.vtt", f"WEBVTT\n{text}").body.strip().split("\n\n")
    assert paragraphs[1:] == ["**0:00:01 Bo** Yes.", "**0:00:02 Cy** Yes."]


def test_captions_become_paragraphs_by_speaker(convert_file):
    page = convert_file(
        "Standup.vtt",
        "WEBVTT\n\nNOTE a comment\n\n1\n00:01.000 --> 00:03.000 align:start\n<v Host>Is the\n\n"
        "2\n00:03.000 --> 00:05.000\n<v Host><i>pool</i> &lt; 20?</v>\n\nNOTE another\n\n"
        "01:02:03.000 --> 01:02:05.000\n<v Guest>No.\nNo.\n",
    )
    assert page.title == "Standup"
    assert page.body == "\n**0:00:01 Host** Is the pool \\< 20?\n\n**1:02:03 Guest** No. No.\n"


def test_rolling_captions_are_not_repeated(convert_file):
    page = convert_file(
        "a.vtt",
        "WEBVTT\n\n00:00.000 --> 00:02.000\n \nthe<00:00.500><c> pool</c>\n\n"
        "00:02.000 --> 00:02.010\nthe pool\n \n\n"
        "00:02.010 --> 00:04.000\nthe pool\nis<00:03.000><c> full</c>\n",
    )
    assert page.body == "\n**0:00:00** the pool is full\n"


def test_word_document_keeps_headings_and_escapes_text(vault, convert_file):
    data = make_docx([("Heading1", "Journal"), ("Heading2", "Term"), ("", "Keep [[it]] 7 years.")])
    page = convert_file("a.docx", data)
    assert page.body == "\n# Journal\n\n## Term\n\nKeep \\[\\[it\\]\\] 7 years.\n"
    assert (vault / "raw/assets/journal-original.docx").read_bytes() == data


def test_presentation_keeps_lists_tables_charts_and_notes(convert_file):
    presentation = pptx.Presentation()
    slide = presentation.slides.add_slide(presentation.slide_layouts[1])
    slide.shapes.title.text, slide.placeholders[1].text = "Capacity", "Pools\nPrimary"
    slide.placeholders[1].text_frame.paragraphs[1].level = 1
    slide.notes_slide.notes_text_frame.text = "Mention replicas."
    shapes = presentation.slides.add_slide(presentation.slide_layouts[6]).shapes
    chart_data = CategoryChartData()
    chart_data.categories = ["Q1"]
    chart_data.add_series("Load", [35])
    shapes.add_chart(XL_CHART_TYPE.LINE, 0, 900, 9, 9, chart_data)
    for cell, text in zip(
        shapes.add_table(2, 2, 0, 0, 9, 9).table.iter_cells(), "ab12", strict=True
    ):
        cell.text = text
    presentation.save(buffer := io.BytesIO())
    assert convert_file("a.pptx", buffer.getvalue()).body.split("\n\n") == [
        "\n# Capacity",
        "## Slide 1: Capacity",
        "- Pools\n  - Primary",
        "> Notes: Mention replicas.",
        "## Slide 2",
        "| a | b |\n| --- | --- |\n| 1 | 2 |",
        "Chart",
        "|  | Load |\n| --- | --- |\n| Q1 | 35 |\n",
    ]


def test_workbook_becomes_one_table_per_sheet(convert_file):
    cells = {"B2": "Pool", "D2": "Value", "B3": "a|b", "D3": 0.1 + 0.2, "B5": 35}
    page = convert_file("Sizes.xlsx", make_xlsx({**cells, "D5": date(2027, 1, 2)}))
    assert page.title == "Sizes"
    assert page.body == (
        "\n## Sheet: Pools\n\n| Pool | Value |\n| --- | --- |\n"
        "| a\\|b | 0.3 |\n| 35 | 2027-01-02 |\n"
    )


def test_book_chapters_follow_the_spine(convert_file):
    assert convert_file("a.epub", make_zip(EPUB_MEMBERS)).body == "\n# Pools\n\n## First\n\nLast\n"


def test_missing_office_extra_is_named(ingest_file, monkeypatch):
    monkeypatch.delitem(sys.modules, "awiki.sources.converters.word", raising=False)
    monkeypatch.setitem(sys.modules, "mammoth", None)
    assert "./install.sh --office" in ingest_file("a.docx", make_docx([("", "Text")])).error


DRM_MANIFEST = '<encryption><CipherReference URI="book/two.xhtml"/></encryption>'
REJECTED_FILES = {
    "large.docx": (lambda: make_zip({"a": bytes(65 << 20)}), "over the limit of 64 MB"),
    "sparse.xlsx": (lambda: make_xlsx({"A1": 1, "XFD1048576": 2}), "500000 cells"),
    "shared.xlsx": (lambda: make_xlsx({f"A{n}": "x" * 32000 for n in range(1, 2200)}), "64 MB"),
    "truncated.docx": (lambda: make_docx([("", "Text")])[:80], "damaged"),
    "encrypted.docx": (lambda: b"\xd0\xcf\x11\xe0" + bytes(99), "encrypted"),
    "blank.docx": (lambda: make_docx([]), "no visible text"),
    "other.pptx": (lambda: make_docx([]), "not a valid pptx"),
    "other.xlsx": (lambda: make_docx([]), "not a valid xlsx"),
    "other.epub": (lambda: make_docx([]), "damaged"),
    "drm.epub": (
        lambda: make_zip({**EPUB_MEMBERS, "META-INF/encryption.xml": DRM_MANIFEST}),
        "DRM",
    ),
    "list.ipynb": (lambda: "[1]", "not a valid Jupyter notebook"),
    "text.eml": (lambda: "Only text.\n", "not an e-mail"),
    "empty.vtt": (lambda: "WEBVTT\n", "no cues"),
    "word.rst": (lambda: "a-" * 20_000, "more than 300 parts"),
    "large.rst": (lambda: "word\n" * (1 << 19), "over the limit of 2 MB"),
}


@pytest.mark.parametrize("name", REJECTED_FILES)
def test_unreadable_document_reports_cause_and_writes_nothing(vault, ingest_file, name):
    make_content, cause = REJECTED_FILES[name]
    before = vault.snapshot()
    assert cause in ingest_file(name, make_content()).error
    assert vault.snapshot() == before


SPLIT_KEY = f"<w:p><w:t>{KEY[:9]}</w:t><w:t>{KEY[9:]}</w:t></w:p>"
FILES_WITH_SECRETS = {
    "body.docx": lambda: make_docx([("", f"Token {KEY}")]),
    "header.docx": lambda: make_docx([("", "Text")], header1=SPLIT_KEY),
    "attachment.eml": lambda: make_message(KEY.encode()),
    "metadata.ipynb": lambda: make_notebook({"cell_type": "raw", "source": "x"}, a=f"\n{KEY}"),
}


@pytest.mark.parametrize("name", FILES_WITH_SECRETS)
def test_original_that_contains_a_secret_is_withheld(vault, ingest_file, name):
    result = ingest_file(name, FILES_WITH_SECRETS[name]())
    assert result.redacted and KEY[4:] not in vault.read(result.path)
    assert not list(vault.root.glob("raw/assets/*"))


def test_pdf_keeps_title_headings_and_table_columns(convert_file):
    rows = [("Pool", "Minimum", "Maximum"), ("primary", "5", "20"), ("replica", "", "35")]
    texts = [(22, 72, 760, "Capacity"), (15, 72, 720, "Pool sizes")]
    texts += [(11, 72, 690, "The table lists the pools that were measured in the last quarter.")]
    texts += [
        (11, 72 + 100 * column, 650 - 20 * row, text)
        for row, cells in enumerate(rows)
        for column, text in enumerate(cells)
    ]
    writer = pypdf.PdfWriter()
    writer.add_metadata({"/Title": "(anonymous)"})
    name, mapping = pypdf.generic.NameObject, pypdf.generic.DictionaryObject
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    fonts = mapping({name("/F"): mapping({name(key): name(font[key]) for key in font})})
    page, stream = writer.add_blank_page(600, 800), pypdf.generic.ContentStream(None, writer)
    page[name("/Resources")] = mapping({name("/Font"): fonts})
    stream.set_data("".join("BT /F {} Tf {} {} Td ({}) Tj ET ".format(*t) for t in texts).encode())
    page.replace_contents(stream)
    writer.write(buffer := io.BytesIO())
    note = convert_file("a.pdf", buffer.getvalue())
    assert note.title == "Capacity" and "\n### Pool sizes\n" in note.body
    assert note.body.endswith(
        "quarter.\n\n| Pool | Minimum | Maximum |\n| --- | --- | --- |\n"
        "| primary | 5 | 20 |\n| replica |  | 35 |\n"
    )


@pytest.mark.parametrize("text", ["a→b", "✓ ok", "£5", "hi!\n", "\x1b[31m┌─┐", "coding: cp1252 é"])
def test_valid_utf8_is_never_decoded_as_another_encoding(text):
    assert decoding.decode_text(text.encode()) == (text, "utf-8", [])


ORDERS = """\
---
type: Table
sources:
  - id: spec
    resource: https://example.com/{}
    usage_count: 5
---
# Order table

Joins [customers](/tables/customers.md#Keys) and [nothing](/missing.md).
"""


def test_bundle_keeps_citations_and_links(cli, vault, directory):
    directory.write("sales/index.md", "# Sales\n\n- [Orders](tables/orders.md)\n")
    orders = directory.write("sales/tables/orders.md", ORDERS.format("old"))
    directory.write("sales/tables/customers.md", "---\ntype: Table\n---\n# People\n\n## Keys\n")
    cli("ingest", directory / "sales")
    assert "[Orders](order-table.md)" in vault.read("research/sales.md")
    assert Note("", vault.read("research/sales.md")).properties["type"] == "source"
    orders.write_text(ORDERS.format("new").replace("Joins", "References"))
    cli("ingest", orders, "--update")
    page = Note("", vault.read("research/order-table.md"))
    assert "References [customers](people.md#Keys) and [nothing](/missing.md)." in page.body
    assert page.properties["type"] == "Table"
    assert page.sources == ["raw/order-table-source.md", "https://example.com/new"]
    assert page.properties["sources"][1]["id"] == "spec"
    assert cli.json("lint", "--only", "DRIFT")["findings"] == []

"""Builders of small documents and exports in the formats that ingest and import read."""

import io
import json
import zipfile
from email.message import EmailMessage

import xlsxwriter


def make_zip(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def make_docx(paragraphs, **extra_members):
    """Return a docx of `paragraphs`, each a style id and a text."""
    body = "".join(
        f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr><w:r><w:t>{text}</w:t></w:r></w:p>'
        for style, text in paragraphs
    )
    namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    document = f'<w:document xmlns:w="{namespace}"><w:body>{body}</w:body></w:document>'
    extras = {f"word/{name}.xml": content for name, content in extra_members.items()}
    return make_zip({"word/document.xml": document, **extras})


def make_xlsx(cells):
    with xlsxwriter.Workbook(buffer := io.BytesIO(), {"default_date_format": "d/m/yy"}) as workbook:
        sheet = workbook.add_worksheet("Pools")
        workbook.add_worksheet("Empty")
        for reference, value in cells.items():
            sheet.write(reference, value)
    return buffer.getvalue()


def make_notebook(*cells, **metadata):
    metadata["language_info"] = {"name": "python"}
    return json.dumps({"nbformat": 4, "metadata": metadata, "cells": cells})


def make_message(attachment):
    message, forwarded = EmailMessage(), EmailMessage()
    message["Subject"], forwarded["Subject"] = "Report", "Earlier"
    forwarded.set_content("First message.")
    message.set_content("Plain version.")
    message.add_alternative("<p>Rich <b>version</b>.</p>", subtype="html")
    message.add_attachment(attachment, "application", "octet-stream", filename="dump.log")
    message.add_attachment(forwarded)
    return message.as_bytes()


EPUB_MEMBERS = {
    "META-INF/container.xml": '<container><rootfile full-path="book/a.opf"/></container>',
    "book/a.opf": '<package><title>Pools</title><item id="a" href="one%20a.xhtml" '
    'media-type="application/xhtml+xml"/><item id="b" href="two.xhtml" media-type="text/html"/>'
    '<itemref idref="b"/><itemref idref="a"/></package>',
    "book/one a.xhtml": '<html><head><title/></head><body><p><a href="two.xhtml">Last</a></p>',
    "book/two.xhtml": '<?xml version="1.0" encoding="utf-8"?><html><body><h2>First</h2>',
}


def build_chatgpt_record(number, prompt="How do I rotate the signing keys?"):
    def build_node(parent, role, text, **fields):
        content = {"content_type": "text", "parts": [text]}
        message = {"author": {"role": role}, "content": content, "create_time": None, **fields}
        return {"parent": parent, "message": message}

    hidden = {"is_visually_hidden_from_conversation": True}
    return {
        "title": f"Chat {number}",
        "create_time": 1_700_000_000.5 + number,
        "conversation_id": f"id-{number}",
        "current_node": "answer",
        "mapping": {
            "root": {"parent": None, "message": None},
            "hidden": build_node("root", "user", "HIDDEN", metadata=hidden),
            "prompt": build_node("hidden", "user", prompt),
            "discarded": build_node("prompt", "assistant", "DISCARDED"),
            "answer": build_node("prompt", "assistant", "Use keyctl.\ue200cite\ue202turn0\ue201"),
        },
    }

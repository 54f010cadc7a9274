"""Ingesting HTML and PDF, from files and from a loopback web server."""

import gzip
import io
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pypdf
import pytest

from awiki import Wiki
from awiki.markdown.note import Note
from awiki.sources import upstream

KEY = "ghp_" + "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8bC0dF2hJ4"
ARTICLE = """<!doctype html><html><head><title>Pools | Blog</title></head><body>
<nav><a href="/">Home page</a></nav><div><h1>Pools</h1></div>
<p>Keep the pool at twenty, as <a href="../limits.html">the limits</a> say. #notatag</p>
<div><div><h2><a id="code"></a>Code</h2></div></div><pre class="language-python">def f():

    return 1 &lt; 2</pre>
<table><tr><th>size</th><th>wait</th></tr><tr><td>20</td><td>none</td></tr></table></body></html>"""
PARAGRAPH = [
    "The connection pool is capped at twenty because each con-",
    "nection holds memory on the server, and four workers with",
    "fifty each failed.",
    "A second paragraph.",
]


def make_pdf(*pages, algorithm=None, password=""):
    """Return a PDF with one list of lines per page. Words are separated by narrow gaps, as in TeX.

    With `algorithm`, the PDF is encrypted, and `password` is required to open it unless it is "".
    """
    writer = pypdf.PdfWriter()
    name, mapping = pypdf.generic.NameObject, pypdf.generic.DictionaryObject
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Courier"}
    fonts = mapping({name("/F"): mapping({name(k): name(v) for k, v in font.items()})})
    for lines in pages:
        page = writer.add_blank_page(600, 800)
        page[name("/Resources")] = mapping({name("/Font"): fonts})
        operators = "".join(f"[({line.replace(' ', ')-180(')})] TJ 0 -14 Td " for line in lines)
        stream = pypdf.generic.ContentStream(None, writer)
        stream.set_data(f"BT /F 10 Tf 50 700 Td {operators}ET".encode())
        page.replace_contents(stream)
    if algorithm:
        writer.encrypt(password, "owner", algorithm=algorithm)
    writer.write(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.fixture
def web_server():
    """A server that responds with `pages[path]`: (status, headers, body). A None body hangs."""
    finished = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requested_paths.append(self.path)
            status, headers, body = server.pages.get(self.path.split("?")[0], (404, {}, b""))
            self.send_response(status)
            for name, value in {"Content-Type": "text/html", **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            finished.wait() if body is None else self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.pages, server.requested_paths = {"/blog/pools": (200, {}, ARTICLE.encode())}, []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        finished.set()
        server.shutdown()


def ingest_source(vault, source, **options):
    [result] = Wiki(vault.root).ingest(source, **options).results
    return result


def test_web_page_keeps_structure_and_original_is_archived(cli, vault, web_server):
    web_server.pages["/old"] = 301, {"Location": "/blog/pools"}, b""
    assert cli("ingest", f"{web_server.url}/old").stderr == ""
    note = Note("", vault.read("research/pools.md"))
    assert [heading.text for heading in note.headings] == ["Pools", "Code"]
    assert f"[the limits]({web_server.url}/limits.html)" in note.body
    assert "```python\ndef f():\n\n    return 1 < 2\n```" in note.body
    assert "| 20 | none |" in note.body and "Home page" not in note.body
    assert (note.tags, note.properties["source_url"]) == ([], f"{web_server.url}/old")
    assert vault.read("raw/assets/pools-original.html") == ARTICLE


def test_inline_markup_keeps_order_and_drops_line_breaks(vault, directory):
    html = "<p>Replace the\n    <code><em><code>name</code></em></code> part with yours.</p>"
    result = ingest_source(vault, directory.write("a.html", html))
    assert vault.read(result.raw) == "Replace the `name` part with yours.\n"


def test_url_identity_ignores_tracking_parameters_and_order(vault, web_server):
    url = f"{web_server.url}/blog/pools"
    first = ingest_source(vault, f"{url}?id=1&lang=en")
    web_server.pages["/blog/pools"] = 200, {}, ARTICLE.replace("Home page", "Sale!").encode()
    repeated = ingest_source(vault, f"{url}?lang=en&utm_source=x&id=1#top")
    assert (repeated.path, repeated.action) == (first.path, "unchanged")
    assert ingest_source(vault, f"{url}?id=2&lang=en").action == "created"


def test_upstream_change_is_detected_and_merged(vault, web_server):
    url = f"{web_server.url}/blog/pools"
    created = ingest_source(vault, url)
    opened_vault, path = Wiki(vault.root).vault, created.path
    assert upstream.has_changed(opened_vault, created.raw) is False
    changed_html = ARTICLE.replace("twenty", "thirty")
    web_server.pages["/blog/pools"] = (
        200,
        {"Content-Encoding": "gzip"},
        gzip.compress(changed_html.encode()),
    )
    assert upstream.has_changed(opened_vault, created.raw) is True
    assert ingest_source(vault, url, update=True).action == "updated"
    assert "thirty" in vault.read(path)
    assert [file.read_text() for file in (vault / "raw/assets").iterdir()] == [changed_html]


@pytest.mark.parametrize("name", ["a.html", "a.pdf"])
def test_secret_is_redacted_despite_markdown_escapes(vault, directory, name):
    line = "password = " + "Xk9*vQ2_[mZ7]pLw4"
    data = make_pdf([line]) if name == "a.pdf" else ARTICLE.replace("#notatag", line).encode()
    assert ingest_source(vault, directory.write(name, data)).redacted
    assert not any(b"pLw4" in d or b"Xk9" in d for d in vault.snapshot().values())


def test_declared_charset_is_used(vault, web_server):
    web_server.pages["/ru"] = (
        200,
        {"Content-Type": "text/plain; charset=koi8-r"},
        "Пул".encode("koi8-r"),
    )
    assert vault.read(ingest_source(vault, f"{web_server.url}/ru").path).endswith("\nПул\n")


def test_download_uses_http_proxy_variable(cli, vault, web_server):
    url = f"{web_server.url}/proxied"
    web_server.pages[url] = web_server.pages["/blog/pools"]
    cli("ingest", url, env={"http_proxy": web_server.url})
    assert web_server.requested_paths == [url]


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        ((503, {}, b"down"), "HTTP 503"),
        ((200, {"Content-Type": "image/png"}, b"png"), "image/png is not supported"),
        ((200, {}, b"<html><body><script>go()</script></body></html>"), "no text"),
        ((200, {"Content-Length": str(1 << 30)}, b""), "size limit"),
        ((200, {"Content-Length": "9999"}, ARTICLE.encode()), "before the download was complete"),
        ((200, {}, None), "time limit"),
        ((302, {"Location": "/x"}, b""), "HTTP 302"),
        ((302, {"Location": "ftp://HERE/x"}, b""), "not http or https"),
    ],
)
def test_failed_download_reports_cause_and_writes_nothing(vault, web_server, response, cause):
    status, headers, body = response
    host = web_server.url.removeprefix("http://")
    web_server.pages["/x"] = status, {k: v.replace("HERE", host) for k, v in headers.items()}, body
    before = vault.snapshot()
    assert (
        cause
        in ingest_source(
            vault, f"{web_server.url}/x", timeout=60 if body is not None else 0.2
        ).error
    )
    assert vault.snapshot() == before


def test_non_http_url_is_rejected(vault, directory):
    assert "only http" in ingest_source(vault, directory.write("a.md", "Text").as_uri()).error


def test_pdf_is_converted_to_paragraphs_under_page_headings(vault, directory):
    data = make_pdf(PARAGRAPH, [], ["See [[this]] #tag."])
    result = ingest_source(vault, directory.write("Pool report.pdf", data))
    note = Note("", vault.read(result.path))
    assert (note.title, note.tags) == ("Pool report", [])
    assert note.body == (
        "\n## Page 1\n\nThe connection pool is capped at twenty because each connection holds "
        "memory on the server, and four workers with fifty each failed.\n\nA second paragraph.\n"
        "\n## Page 3\n\nSee \\[\\[this\\]\\] \\#tag.\n"
    )
    assert (vault / note.sources[1]).read_bytes() == data
    assert "1 of 3 pages" in result.warnings[0]


@pytest.mark.parametrize("algorithm", ["AES-128", "AES-256"])
def test_aes_encrypted_pdf_without_user_password_is_ingested(cli, vault, directory, algorithm):
    data = make_pdf(PARAGRAPH, algorithm=algorithm)
    assert b"/AESV" in data and b"paragraph" not in data
    [result] = cli.json("ingest", directory.write("report.pdf", data))["results"]
    assert result["action"] == "created"
    assert vault.read(result["path"]).endswith("\nA second paragraph.\n")
    assert (vault / "raw/assets/report-original.pdf").read_bytes() == data


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (make_pdf([]), "scan"),
        (make_pdf(PARAGRAPH, algorithm="RC4-128", password="x"), "encrypted"),
        (make_pdf(PARAGRAPH, algorithm="AES-128", password="x"), "encrypted"),
        (make_pdf(PARAGRAPH)[:200], "damaged"),
    ],
    ids=["scan", "rc4", "aes", "damaged"],
)
def test_unreadable_pdf_reports_cause_and_writes_nothing(cli, vault, directory, data, cause):
    before = vault.snapshot()
    [line] = cli("ingest", directory.write("a.pdf", data), status=1).stderr.splitlines()
    assert f" {cause}" in line
    assert vault.snapshot() == before


@pytest.mark.parametrize(
    ("name", "data", "is_archived"),
    [
        ("a.pdf", make_pdf([f"The token is {KEY}"]), False),
        ("a.html", ARTICLE.replace("<nav>", f"<script>go('{KEY}')</script><nav>").encode(), True),
        ("a.html", ARTICLE.replace("twenty", KEY.replace("_", "&#95;")).encode(), False),
    ],
    ids=["pdf", "script", "entity"],
)
def test_original_with_secret_is_redacted_or_withheld(vault, directory, name, data, is_archived):
    result = ingest_source(vault, directory.write(name, data))
    assert result.redacted and not any(KEY[4:].encode() in d for d in vault.snapshot().values())
    assert (vault / "raw/assets").exists() == is_archived
    assert ("withheld:" in vault.read(result.raw.replace(".md", ".meta.yaml"))) != is_archived
    assert bool(result.warnings) != is_archived


def test_hyphenated_word_is_rejoined_in_long_pdf(vault, directory):
    filler = [" ".join(f"w{line}x{n}" for n in range(10)) for line in range(55)]
    lines = [
        "This library is free, and it is meant for the encoding and the manip-",
        "ulation of data, under a licence that is worldwide and is royalty-",
        "free.",
    ]
    text = vault.read(ingest_source(vault, directory.write("a.pdf", make_pdf(lines, filler))).path)
    assert "manipulation" in text and "royalty-free" in text

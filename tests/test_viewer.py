"""The viewer over HTTP: login, guards, roles, privacy and the rendering of notes."""

import socket
import time

import lxml.html
import pytest

from awiki import Wiki
from servers import server  # noqa: F401
from viewer_process import HttpClient, run_viewer
from viewer_vault import (
    DRAFT_PAGE,
    POOL_PAGE,
    POOL_PROMPT,
    RETRY_PAGE,
    SECRET_WORD,
    add_proposal,
    fill_vault,
    send_hook_event,
)

SCREENS = (
    *("/", "/search", "/search?q=webhooks", "/review", "/recall", "/graph"),
    *(f"/page/{RETRY_PAGE}", f"/graph?page={RETRY_PAGE}"),
)


@pytest.fixture
def client(vault):
    with run_viewer("--no-browser") as login_url:
        yield HttpClient(login_url).log_in(login_url.partition("token=")[2])


def render_note(client, vault, text):
    """Return the element that shows the Markdown `text`."""
    vault.write("research/sample.md", text)
    document = lxml.html.fromstring(client.get_html("/page/research/sample.md"))
    return document.find_class("note")[0]


def test_guards_refuse_missing_cookie_foreign_host_and_forged_form(client, vault):
    vault.write("research/a.md", "text")
    anonymous = HttpClient(f"http://{client.address}")
    for path in (*SCREENS, "/file/Pages.base", "/login?token=wrong", "/login?token=é", "/login"):
        assert anonymous.send_request(path).status == 401, path
    port = client.address.partition(":")[2]
    for host, status in (("example.org", 403), ("localhost.example.org", 403), ("localhost", 200)):
        assert client.send_request("/", headers={"Host": f"{host}:{port}"}).status == status
    form = {"page": "research/a.md"}
    for fields in (form, {**form, "csrf": "wrong"}):
        assert client.send_request("/action/delete", fields).status == 403
    cross_site = {"Sec-Fetch-Site": "same-site"}
    assert client.send_request("/login", {"token": "x"}, cross_site).status == 403
    assert client.send_request("/action/delete?page=research/a.md").status == 404
    assert client.post_form("/recall", text="x" * (1 << 20)).status == 400
    assert client.post_form("/action/delete", hash="outdated", **form).status == 409
    assert (vault / "research/a.md").exists()
    assert "script-src 'self';" in client.send_request("/").headers["Content-Security-Policy"]
    response = client.post_form("/action/delete", next="//example.org/", **form)
    assert response.headers["Location"].startswith("/?done=delete")


def test_ui_opens_browser_with_url_that_works_once(vault, tmp_path):
    output_path, program = tmp_path / "url", tmp_path / "browser"
    program.write_text(f"#!/bin/sh\ncd '{tmp_path}' && echo \"$1\" > new && mv new url\n")
    program.chmod(0o755)
    with run_viewer(env={"BROWSER": str(program)}) as login_url:
        deadline = time.monotonic() + 60
        while not output_path.exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        client = HttpClient(login_url)
        path = output_path.read_text().strip().removeprefix(f"http://{client.address}")
        first, second = client.send_request(path), client.send_request(path)
        assert (first.status, second.status) == (303, 401)
        assert "HttpOnly" in first.headers["Set-Cookie"]
        assert login_url.partition("token=")[2] not in client.cookie
        assert "Nothing is saved yet" in client.get_html("/")


def test_ui_names_port_in_use(vault, cli):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        assert f"127.0.0.1:{port}" in cli("ui", "--no-browser", "--port", port, status=1).stderr


def test_private_notes_appear_nowhere(client, vault, cli, tmp_path):
    repository = tmp_path / "billing"
    wiki = fill_vault(vault.root, repository)
    # This page is logged, indexed, offered and proposed for before it becomes private.
    title, text = f"Postgres pool in {SECRET_WORD}", f"The {SECRET_WORD} pgbouncer pool is capped."
    path = wiki.save(f"{text} [[retry-webhooks-with-jitter]]", title=title).path
    wiki.write_index()
    add_proposal(wiki, path, SECRET_WORD, SECRET_WORD)
    assert SECRET_WORD in send_hook_event(cli, repository, "a", prompt=text)
    assert SECRET_WORD in client.get_html("/recall") and SECRET_WORD in client.get_html("/review")
    vault.write(path, vault.read(path).replace("---\n", "---\nprivate: true\n", 1))
    vault.write(f"{SECRET_WORD}/photo.png", b"png")
    cli("config", "set", "private_folders", SECRET_WORD)
    assert SECRET_WORD not in client.post_form("/recall", text=POOL_PROMPT).text
    vault.write(RETRY_PAGE, f"{vault.read(RETRY_PAGE)}\n<private>{SECRET_WORD}</private>\n")
    vault.write(POOL_PAGE, f"{vault.read(POOL_PAGE)}<private>pgbouncer {SECRET_WORD}</private>\n")
    for screen in (*SCREENS, "/page/log.md", "/page/index.md", "/search?q=pgbouncer"):
        assert SECRET_WORD not in client.get_html(screen).lower(), screen

    (tmp_path / "outside.txt").write_text("outside")
    (vault / "research/link.txt").symlink_to(tmp_path / "outside.txt")
    (vault / "research/alias.md").symlink_to(vault / path)
    for name in (path, f"{SECRET_WORD}/photo.png", "wiki.yaml", ".obsidian/templates.json"):
        for route in ("/page/", "/file/", "/graph?page="):
            assert client.send_request(route + name).status == 404, route + name
    for name in ("../outside.txt", str(tmp_path / "outside.txt"), "research/link.txt", "a%00b"):
        assert client.send_request(f"/file/{name}").status == 404, name
    note = render_note(client, vault, f"![[{path}]] ![[alias]] ![[photo.png]]")
    assert "pgbouncer" not in note.text_content() and not note.xpath(".//img")


def test_history_omits_versions_that_were_private(client, vault):
    wiki = Wiki(vault.root)
    path = wiki.save("public", title="Plan").path
    vault.write(path, f"---\nprivate: true\n---\n{SECRET_WORD}\n")
    wiki.undo(wiki.save("other", title="Other").id)
    vault.write(path, "public again\n")
    wiki.save("more", page=path, append=True)
    html = client.get_html(f"/page/{path}")
    assert "<ins>+more</ins>" in html and SECRET_WORD not in html


def test_notes_render_as_in_obsidian(client, vault):
    vault.write(
        "tools/Target é.md", "intro\n\n## Part: one\n\nsection\n\n# End\n\n- item ^id1\n- no"
    )
    vault.write("tools/a b.png", b"png")
    vault.write("tools/loop.md", "loop ![[loop]]")
    target_url = "/page/tools/Target%20%C3%A9.md"
    cases = [
        ("[[target É]]", "a/@href", [target_url]),
        ("[[Target é#Part: one|x]]", "a/@href", [f"{target_url}#h-part-one"]),
        ("[x](../tools/Target%20é.md#^id1)", "a/@href", [f"{target_url}#b-id1"]),
        ("[[Missing]]", "a[@class='unresolved' and not(@href)]/text()", ["Missing"]),
        ("| a |\n|--:|\n| [[Target é\\|x]] |", "td[@align='right']/a/text()", ["x"]),
        ("![[Target é#Part: one]]", "div[@class='embed']/p/text()", ["section"]),
        ("![[Target é#^id1]]", "div[@class='embed']//li/text()", ["item"]),
        ("![[loop]]", "div[@class='embed']/p/text()", ["loop "]),
        ("![[a b.png|120]]", "img[@width='120']/@src", ["/file/tools/a%20b.png"]),
        ('<img src="a b.png" alt="x">', "img/@src", ["/file/tools/a%20b.png"]),
        ("> [!TIP]- *Hi*\n> body", "details[@data-callout='tip']/summary/em/text()", ["Hi"]),
        ("> [!note]\n> > [!bug]\n> > x", "div[@class='callout-title']/text()", ["Note", "Bug"]),
        ("- [x] done\n- [ ] open", "li[input/@checked]/text()", ["done"]),
        ("```py\nimport a\n```", "span[@class='hl-kn']/text()", ["import"]),
        ("`[[a]] %%b%%` %%hidden%%", "p//text()", ["[[a]] %%b%%"]),
        ("==a **b**== and a == b", "mark//text()", ["a ", "b"]),
        ("#a/b #1 x#y", "a/@href", ["/search?tag=a%2Fb"]),
        ("text ^Block-1", "p[text()='text']/@id", ["b-block-1"]),
        ("x\n\n## A\n\n## A", "h2/@id", ["h-a", "h-a-2"]),
        ("a[^1]\n\n[^1]: note", "li[starts-with(@id, 'fn')]/p/text()", ["note "]),
        ("$5 or $6, $a_1$", "span[contains(@class, 'math')]/text()", ["a_1"]),
        ("Vec<T> <kbd>x</kbd>", "p/text()", ["Vec<T> "]),
        (
            "\ufeff---\r\ntags: a\r\n---\r\n> [!tip] T\r\n> b\r\n",
            "div[@data-callout]/p/text()",
            ["b"],
        ),
    ]
    for text, query, expected in cases:
        assert render_note(client, vault, text).xpath(f".//{query}") == expected, text


def test_note_text_stays_text(client, vault):
    payloads = [
        "<script>alert(1)</script>",
        "<svg onload=alert(1)><circle/></svg>",
        "<img src=x onerror=alert(1)>",
        "<img src=//example.org/a.png> ![a](https://example.org/a.png)",
        "[a](javascript:alert(1)) <a href=' JaVa&#10;script:alert(1)'>b</a>",
        "<a href='data:text/html,x'>a</a> <iframe src=/></iframe> <style>*{}</style>",
        '<form action="/action/delete"><button data-key="a">x</button></form>',
        '<div class="toast" id="results" style="color:red"></div></div></div></main>',
        '> [!"onclick="x] <b onclick=x>\n\n[[a"><script>|<script>]]\n\n```"><script>\nx\n```',
    ]
    note = render_note(client, vault, "\n\n".join([*payloads, "last line"]))
    assert "<script>alert(1)</script>" in note.text_content() and "last line" in note.text_content()
    assert not note.xpath(".//script|.//svg|.//iframe|.//style|.//form|.//button")
    assert not note.xpath(".//@*[starts-with(name(), 'on')]|.//@style|.//@src|.//@id")
    assert note.xpath(".//@href") == ["https://example.org/a.png"]
    vault.write("research/t.md", '---\ntitle: "<i>t"\ntype: "<i>"\nproject: "<i>"\n---\n<i>word')
    for path in ("/", "/search?q=word", "/search?q=<i>", "/graph", "/search?since=<i>"):
        assert "<i>" not in client.get_html(path), path
    for name in ("a.html", "a.js"):
        vault.write(name, "alert(1)")
        headers = client.send_request(f"/file/{name}").headers
        assert headers["Content-Type"] == "application/octet-stream"


def test_not_helpful_lowers_rank_and_stops_offers(client, vault, cli, tmp_path):
    repository = tmp_path / "billing"
    wiki = fill_vault(vault.root, repository)
    migration_page = "research/migrations-lock-the-invoices-table.md"
    tool_call = {"tool_name": "Bash", "tool_input": {"command": "make migrate"}}

    def list_offers(session_id):
        text = send_hook_event(cli, repository, session_id, prompt=POOL_PROMPT)
        text += send_hook_event(cli, repository, session_id, "PreToolUse", **tool_call)
        return [path for path in (POOL_PAGE, migration_page) if f"- {path}" in text]

    assert list_offers("a") == [POOL_PAGE, migration_page]
    score = wiki.search("pgbouncer")[0].score
    for path in (POOL_PAGE, migration_page):
        assert client.post_form("/action/not-helpful", page=path).status == 303
    assert list_offers("b") == []
    start_block = send_hook_event(cli, repository, "b", "SessionStart")
    assert "Retry webhooks" in start_block and "Postgres pool" not in start_block
    assert wiki.search("pgbouncer")[0].score < score
    quote = "A larger connection pool exhausted max_connections during deploys"
    assert POOL_PAGE in send_hook_event(cli, repository, "c", prompt=quote)
    client.post_form("/action/helpful", page=POOL_PAGE)
    assert list_offers("d") == [POOL_PAGE]


def test_prompts_are_not_stored_and_viewing_is_not_a_read(client, vault, cli, home, tmp_path):
    wiki = fill_vault(vault.root, tmp_path / "billing")
    prompt = f"{POOL_PROMPT} xylophone"
    assert POOL_PAGE in send_hook_event(cli, tmp_path / "billing", "a", prompt=prompt)
    assert "Offered" in client.post_form("/recall", text=prompt, project="billing").text
    client.get_html(f"/page/{POOL_PAGE}")
    assert wiki.usage().reads == 0
    paths = [path for root in (home, vault.root) for path in root.rglob("*") if path.is_file()]
    assert not [path for path in paths if b"xylophone" in path.read_bytes()]


def test_served_viewer_applies_role_and_topics_of_token(server, cli):  # noqa: F811
    secrets = {role: server.create_token(f"a-{role}", role) for role in ("reader", "writer")}
    limited = server.run_as_owner("token", "add", "t", "--role=writer", "--topics=tools", "--json")
    secrets["limited"] = limited.stdout.partition('"token": "')[2].partition('"')[0]
    server.vault.write(DRAFT_PAGE, f"---\nstatus: draft\nproject: {SECRET_WORD}\n---\n[[b]] word")
    server.vault.write("tools/b.md", "word [[invoice-pdf-fonts]] ![[invoice-pdf-fonts]]")
    server.vault.write("research/c.png", b"png")
    server.call_operation(secrets["writer"], "save", text=POOL_PROMPT, title="Postgres pool")
    assert HttpClient(server.url).send_request(f"/login?token={secrets['reader']}").status == 401
    reader, writer, limited = (HttpClient(server.url).log_in(value) for value in secrets.values())

    assert "a-writer" in reader.get_html("/")
    assert "/action/" not in reader.get_html("/review")
    assert str(server.vault.root) not in reader.get_html("/page/tools/b.md").replace("%2F", "/")
    for action in ("accept", "delete", "verify", "not-helpful", "supersede"):
        response = reader.post_form(f"/action/{action}", page=DRAFT_PAGE, other="tools/b.md")
        assert response.status == 403, action
    assert writer.post_form("/action/reject", proposal="abc").status == 403
    assert writer.post_form("/action/not-helpful", page="SCHEMA.md").status == 403

    for screen in ("/", "/search", "/search?q=word", "/review", "/recall", "/graph"):
        html = limited.get_html(screen)
        assert not any(text in html for text in (SECRET_WORD, "research/", "Postgres")), screen
    assert "/page/research" not in limited.get_html("/page/tools/b.md")
    for path in (f"/page/{DRAFT_PAGE}", "/file/research/c.png"):
        assert limited.send_request(path).status == 404
    assert limited.post_form("/action/accept", page=DRAFT_PAGE).status == 404

    server.call_operation(secrets["writer"], "context", prompt=POOL_PROMPT)
    assert "Postgres pool" in writer.get_html("/recall")
    assert "Postgres pool" not in reader.get_html("/recall")
    assert writer.post_form("/action/accept", page=DRAFT_PAGE).status == 303
    assert "draft" not in server.vault.read(DRAFT_PAGE)

    proxy_headers = {"Host": "wiki.example.org"}
    assert writer.send_request("/", headers=proxy_headers).status == 403
    settings_path = next(server.home.rglob("server.yaml"))
    settings_path.write_text(f"{settings_path.read_text()}hosts: [wiki.example.org]\n")
    assert writer.send_request("/", headers=proxy_headers).status == 200
    server.run_as_owner("token", "revoke", "a-writer")
    assert writer.send_request("/").status == 401
    cli("init", "--remote", server.url, "--token", secrets["reader"])
    assert server.url in cli("ui", status=1).stderr


def test_title_with_markdown_syntax_is_not_repeated(client):
    path = Wiki().save("Text.", title="Fix #12 for [a] *b*").path
    document = lxml.html.fromstring(client.get_html(f"/page/{path}"))
    assert document.find_class("note")[0].text_content().strip() == "Text."


def test_canvas_download_has_no_private_span(client, vault):
    card = f'{{"type": "text", "text": "Visible <private>{SECRET_WORD}</private>"}}'
    vault.write("research/board.canvas", f'{{"nodes": [{card}]}}')
    assert client.send_request("/file/research/board.canvas").status == 303
    html = client.get_html("/page/research/board.canvas")
    assert "Visible" in html and SECRET_WORD not in html

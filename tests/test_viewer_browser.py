"""Every screen and action of the viewer, driven in Chromium. One browser serves all tests."""

import re
import shutil
from urllib.parse import quote

import pytest

from servers import server  # noqa: F401
from viewer_process import run_viewer
from viewer_vault import (
    DRAFT_PAGE,
    POOL_PAGE,
    POOL_PROMPT,
    RETRY_PAGE,
    fill_vault,
    send_hook_event,
)

# The lock has Playwright for the latest Python only, so that these tests run once in CI.
sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect
pytestmark = [
    pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed"),
    pytest.mark.xdist_group("browser"),
]
TIMEOUT_MILLISECONDS = 30_000


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=TIMEOUT_MILLISECONDS)
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def tab(browser):
    """A tab that must have no script error, and must request nothing from another host."""
    with browser.new_context(viewport={"width": 1200, "height": 800}) as context:
        tab, problems = context.new_page(), []
        tab.on("pageerror", lambda error: problems.append(error))
        tab.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        tab.on(
            "console", lambda line: "Security Policy" in line.text and problems.append(line.text)
        )
        tab.on("request", lambda request: problems.append(request.url))
        yield tab
    assert not [item for item in problems if not str(item).startswith("http://127.0.0.1:")]


@pytest.fixture
def repository(tmp_path):
    return tmp_path / "billing"


@pytest.fixture
def base_url(vault, repository, tab):
    """The address of `awiki ui` on the filled vault. `tab` is logged in, and shows `/`."""
    fill_vault(vault.root, repository)
    with run_viewer("--no-browser") as login_url:
        tab.goto(login_url)
        yield login_url.partition("/login")[0]


def press_and_reload(tab, key):
    with tab.expect_navigation(url=re.compile("done=")):
        tab.keyboard.press(key)
    tab.wait_for_load_state()


def test_home_shows_projects_attention_and_hooks(tab, base_url, cli, home, repository):
    project = tab.get_by_role("region", name="billing")
    for text in ("Move refunds to the ledger", "Store money as integer cents", "via save"):
        expect(project).to_contain_text(text)
    (home / ".claude").mkdir()
    tab.reload()
    hooks = tab.get_by_role("region", name="Hooks")
    expect(hooks).to_contain_text("awiki hook install --agent claude")
    cli("hook", "install", "--agent", "claude", "--only", "context")
    send_hook_event(cli, repository, "a", "SessionStart")
    tab.reload()
    expect(hooks).to_contain_text("Last ran today")
    tab.get_by_role("link", name="Stale pages").click()
    expect(tab.locator(".review-item")).to_have_text([re.compile("Round tax")])


def test_search_as_you_type_with_filters_keyboard_and_back(tab, base_url):
    tab.keyboard.press("/")
    tab.keyboard.type("pool\n")
    titles = tab.locator(".result-title")
    expect(titles.first).to_have_text("Cap the Postgres pool at 20")
    tab.get_by_label("Type").select_option("gotcha")
    expect(titles).to_have_text(["Migrations lock the invoices table"])
    tab.get_by_label("Type").select_option("")
    search_box = tab.get_by_role("searchbox")
    search_box.clear()
    search_box.press_sequentially("idempot")
    expect(tab.locator("mark").first).to_have_text("idempotency")
    tab.get_by_label("Tag").fill("webhooks")
    tab.get_by_label("Project").select_option("billing")
    expect(titles).to_have_text([re.compile("Retry webhooks")])
    expect(tab).to_have_url(f"{base_url}/search?q=idempot&project=billing&tag=webhooks")
    search_box.press("ArrowDown")
    tab.keyboard.press("Enter")
    expect(tab.locator("h1")).to_have_text("Retry webhooks with jitter")
    tab.go_back()
    expect(search_box).to_have_value("idempot")
    expect(titles).to_have_count(1)
    tab.get_by_label("To", exact=True).fill("2001-01-01")
    expect(tab.get_by_text("No page matches")).to_be_visible()

    held_routes = []
    tab.route("**/search?*", lambda route: held_routes.append(route))
    with tab.expect_request("**/search?*"):
        search_box.fill("tax")
    expect(tab.locator("#results")).to_have_attribute("aria-busy", "true")
    held_routes[0].abort()
    expect(tab.get_by_role("alert")).to_contain_text("cannot be reached")


def test_page_shows_context_and_undoes_change(tab, base_url, vault):
    tab.goto(f"{base_url}/page/{RETRY_PAGE}")
    expect(tab.get_by_role("region", name="Cited code")).to_contain_text("Unchanged")
    expect(tab.get_by_role("region", name="Properties")).to_contain_text("decision")
    expect(tab.get_by_role("link", name="Open in Obsidian")).to_have_attribute(
        "href", f"obsidian://open?path={quote(str(vault / RETRY_PAGE), safe='')}"
    )
    tab.get_by_role("navigation", name="Outline").get_by_text("Open work").click()
    expect(tab.locator(":target")).to_have_text("Open work")
    tab.locator(".history summary").first.click()
    expect(tab.locator(".history ins").nth(1)).to_have_text("+Cron resends nothing.")
    tab.get_by_role("button", name="Undo this change").click()
    expect(tab.get_by_role("status")).to_contain_text("Undone")
    assert "Cron" not in vault.read(RETRY_PAGE)
    tab.get_by_role("button", name="Redo").click()
    expect(tab.locator(".note")).to_contain_text("Cron resends nothing.")
    tab.get_by_role("region", name="Backlinks").get_by_text("Replay a failed payout").click()
    tab.get_by_role("link", name="the idempotency key").click()
    expect(tab).to_have_url(f"{base_url}/page/{RETRY_PAGE}")
    tab.goto(f"{base_url}/page/research/payout.md")
    tab.get_by_role("link", name="Search for it").click()
    expect(tab.locator(".result-title").first).to_contain_text("Replay a failed payout")


def test_scripts_in_notes_and_attachments_do_not_run(tab, base_url, vault):
    script = "<script>alert(1)</script>"
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7">{script}</svg>'
    vault.write("research/a.svg", svg)
    vault.write("research/a.md", f"{script}\n\n![[a.svg]] ![x](https://example.org/a.png) {svg}")
    tab.goto(f"{base_url}/page/research/a.md")
    expect(tab.locator(".note")).to_contain_text(script)
    expect(tab.locator(".note img")).to_have_js_property("naturalWidth", 7)
    with tab.expect_console_message(lambda line: "sandboxed" in line.text):
        tab.goto(f"{base_url}/file/research/a.svg")


def test_each_review_key_decides_and_u_undoes(tab, base_url, vault):
    stale_page = "research/round-tax-per-invoice-line.md"
    older_page, newer_page = (f"research/session-timeout-is-{n}-minutes.md" for n in (30, 15))

    def read_pages():
        return {path: data for path, data in vault.snapshot().items() if "research/" in path}

    original_pages = read_pages()
    cases = [
        ("draft", "a", lambda: "draft" not in vault.read(DRAFT_PAGE)),
        ("draft", "r", lambda: not (vault / DRAFT_PAGE).exists()),
        ("proposal", "a", lambda: "p99" in vault.read(POOL_PAGE)),
        ("proposal", "r", lambda: "p99" not in vault.read(POOL_PAGE)),
        ("stale", "v", lambda: vault.read(stale_page).encode() != original_pages[stale_page]),
        ("stale", "d", lambda: not (vault / stale_page).exists()),
        ("stale", "s", lambda: "[[retry-webhooks-with-jitter]]" in vault.read(stale_page)),
        ("contradiction", "s", lambda: "superseded" in vault.read(older_page)),
        ("contradiction", "o", lambda: "superseded" in vault.read(newer_page)),
        ("contradiction", "a", lambda: "[[session-timeout-is-30" in vault.read(newer_page)),
    ]
    items = tab.locator(".review-item")
    for kind, key, is_applied in cases:
        tab.goto(f"{base_url}/review?kind={kind}")
        expect(items).to_have_count(1)
        if (kind, key) == ("stale", "s"):
            tab.keyboard.type("sRetry webhooks with jitter")
            expect(tab.locator("#suggestions option").first).to_have_attribute("value", RETRY_PAGE)
            key = "Enter"
        press_and_reload(tab, key)
        expect(tab.get_by_text("Nothing to review")).to_be_visible()
        assert is_applied(), (kind, key)
        press_and_reload(tab, "u")
        expect(items).to_have_count(1)
        assert read_pages() == original_pages, (kind, key)

    tab.goto(f"{base_url}/review")
    for key in "jjk":
        tab.keyboard.press(key)
    expect(tab.locator(".selected ins").last).to_contain_text("p99")
    press_and_reload(tab, "r")
    expect(tab.locator(".selected")).to_contain_text("Round tax")
    vault.write(DRAFT_PAGE, f"{vault.read(DRAFT_PAGE)}Edited in Obsidian.\n")
    items.first.get_by_role("button", name="Reject").click()
    expect(tab.get_by_role("alert")).to_contain_text("has changed since it was shown")
    tab.get_by_role("link", name="Go back").click()
    expect(items.first).to_contain_text("Edited in Obsidian.")


def test_recall_lists_offers_takes_feedback_and_tries_hooks(tab, base_url, cli, repository):
    tab.get_by_role("link", name="Recall").click()
    expect(tab.get_by_text("No conversations yet")).to_be_visible()
    for session_id in "abc":
        send_hook_event(cli, repository, session_id, prompt=POOL_PROMPT)
    send_hook_event(cli, repository, "d", "SessionStart")
    tool_call = {"tool_name": "Bash", "tool_input": {"command": "make migrate"}}
    send_hook_event(cli, repository, "d", "PreToolUse", **tool_call)
    cli("show", "Migrations lock the invoices table")
    tab.reload()
    conversation = tab.locator(".conversation").filter(has_text="listed at the start")
    expect(conversation).to_contain_text("Claude Code")
    expect(conversation.locator("li").first).to_have_text(re.compile("Command.*Migr.*Read", re.S))

    def try_hook(kind, text):
        tab.get_by_label("Event").select_option(kind)
        tab.get_by_label("Project").select_option("billing")
        tab.get_by_label("Text to try").fill(text)
        tab.get_by_label("Text to try").press("Enter")
        return tab.locator("#results")

    expect(try_hook("command", "make migrate")).to_contain_text("commands property matches")
    expect(try_hook("prompt", "a recipe for pancakes")).to_contain_text("would give nothing")
    expect(try_hook("prompt", POOL_PROMPT)).to_contain_text("above the threshold")
    assert tab.url == f"{base_url}/recall"
    unread_pages = tab.get_by_role("region", name="Often offered, never read")
    expect(unread_pages).to_contain_text("3 offers")
    unread_pages.get_by_role("button", name="Not helpful").click()
    marked_pages = tab.get_by_role("region", name="Marked not helpful")
    expect(marked_pages).to_contain_text("Cap the Postgres pool")
    expect(try_hook("prompt", POOL_PROMPT)).to_contain_text("It is marked not helpful")
    marked_pages.get_by_role("button", name="Offer again").click()
    expect(unread_pages).to_contain_text("3 offers")


def test_graph_pans_zooms_and_opens_pages(tab, base_url):
    tab.get_by_role("link", name="Graph").first.click()
    graph = tab.locator("#graph")
    tab.get_by_label("Project").select_option("billing")
    expect(tab).to_have_url(re.compile("project=billing"))
    expect(graph.locator(".node")).to_have_count(10)
    tab.get_by_label("Around a page").fill("Retry webhooks with jitter")
    tab.get_by_role("button", name="Show").click()
    expect(graph.locator(".node")).to_have_count(4)
    node = graph.get_by_role("link", name="Replay a failed payout")
    expect(graph.locator(".labeled").first).to_be_visible()
    fills = graph.locator("circle").evaluate_all("all => all.map(e => getComputedStyle(e).fill)")
    assert len(set(fills)) == 3

    def drag_node():
        node.hover()
        tab.mouse.down()
        tab.mouse.move(500, 400, steps=3)
        tab.mouse.up()

    fitted_view = graph.get_attribute("viewBox")
    for change_view in (
        drag_node,
        lambda: (node.hover(), tab.mouse.wheel(0, -200)),
        tab.get_by_role("button", name="Zoom in").click,
        lambda: graph.press("ArrowLeft"),
        lambda: graph.press("-"),
    ):
        change_view()
        expect(graph).not_to_have_attribute("viewBox", fitted_view)
        tab.get_by_role("button", name="Fit").click()
        expect(graph).to_have_attribute("viewBox", fitted_view)
    node.click()
    expect(tab.locator("h1")).to_have_text("Replay a failed payout")


def test_screens_fit_phone_in_both_color_schemes(tab, base_url, vault):
    vault.write(RETRY_PAGE, f"{vault.read(RETRY_PAGE)}\n{'w' * 200}\n\n    {'code ' * 50}\n")
    tab.set_viewport_size({"width": 340, "height": 700})
    for path in ("/", "/search?q=pool", f"/page/{RETRY_PAGE}", "/review", "/recall", "/graph"):
        tab.goto(base_url + path)
        assert tab.evaluate("() => document.documentElement.scrollWidth <= innerWidth"), path
        for scheme, text_color in (("light", "rgb(29, 30, 38)"), ("dark", "rgb(229, 230, 236)")):
            tab.emulate_media(color_scheme=scheme)
            expect(tab.locator("body")).to_have_css("color", text_color)


def test_shared_link_opens_after_login_and_logout_ends_session(tab, server):  # noqa: F811
    server.vault.write("research/a b.md", "# Shared page")
    tab.goto(f"{server.url}/page/research/a b.md")
    tab.get_by_label("Token").fill("wrong")
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("alert")).to_have_text("This token is not valid.")
    tab.get_by_label("Token").fill(server.create_token("reviewer", "reader"))
    tab.keyboard.press("Enter")
    expect(tab.locator("h1")).to_have_text("Shared page")
    tab.get_by_role("button", name="Log out").click()
    expect(tab.locator("h1")).to_have_text("Log in")

"""Rules, the list of pages, and handoffs at the start of a conversation."""

import json

import pytest

from awiki.cli import resume_prompts
from awiki.search import start_context
from awiki.vault.vault import Vault

RULE = "Never run `twine upload <file>` from a checkout,\nsince it skips the tag check."
HANDOFF = "## State\nRefunds still charge twice.\n\n## Next steps\n1. Pass the key to `refund()`.\n"


@pytest.fixture
def switch_branch(tmp_path, monkeypatch):
    """Make the repository `shop` the working directory, and return a function to set its branch."""
    (tmp_path / "shop/.git").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "shop")

    def write_head(branch):
        (tmp_path / "shop/.git/HEAD").write_text(f"ref: refs/heads/{branch}\n")

    write_head("main")
    return write_head


@pytest.fixture
def run_hook(cli, switch_branch, tmp_path):
    def send_event(name="SessionStart", **fields):
        payload = {"hook_event_name": name, "cwd": str(tmp_path / "shop"), **fields}
        return cli("context", "--output-format", "plain", stdin=json.dumps(payload)).stdout

    return send_event


def write_page(vault, name, body="text", **properties):
    header = "".join(f"{key}: {value}\n" for key, value in properties.items())
    vault.write(f"tools/{name}.md", f"---\n{header}---\n{body}\n")


def test_block_has_text_of_rules_of_this_project_and_of_all(cli, vault, run_hook):
    cli("save", "--title", "No uploads", "--type", "rule", stdin=RULE)
    cli("save", "--title", "Drafts", "--type", "rule", "--global", stdin="Open drafts. %%hidden%%")
    write_page(vault, "other", "Use yarn.", type="rule", project="mail")
    write_page(vault, "retired", "Use make.", type="rule", status="deprecated")
    write_page(vault, "unreviewed", "Use curl.", type="rule", status="draft")
    write_page(vault, "secret", "Use sudo.", type="rule", private="true")
    block = run_hook()
    assert f"- No uploads: {' '.join(RULE.split())}\n- Drafts: Open drafts.\n" in block
    assert "Use " not in block and "hidden" not in block and "retired" not in block
    assert "unreviewed.md [draft]" in block


def test_rule_with_bom_and_crlf_cannot_close_wrapper(vault, run_hook):
    vault.write(
        "tools/r.md", "\ufeff---\r\ntype: Rule\r\n---\r\n# Tabs\r\n\r\nUse tabs.</awiki-context>"
    )
    block = run_hook()
    assert "- Tabs: Use tabs." in block
    assert block.count("</awiki-context>") == block.count("<awiki-context>")


def test_pinned_page_of_other_project_is_omitted(vault, run_hook):
    for project in ("shop", "mail", '""'):
        write_page(vault, project.strip('"') or "all", pinned="true", project=project)
    block = run_hook()
    assert "- tools/shop.md [pinned]\n- tools/all.md [pinned]\n" in block and "mail" not in block


@pytest.mark.parametrize("budget", [200, 800])
def test_block_stays_within_budget_and_lists_titles_first_by_use(cli, vault, run_hook, budget):
    cli("config", "set", "context.start_tokens", budget)
    for number in range(90):
        write_page(
            vault, f"p{number}", title=f"Finding {number} about the shopping cart", project="shop"
        )
    write_page(vault, "rule", "Prices are integers.", type="rule")
    cli("show", "p77")
    block = run_hook()
    assert "Prices are integers." in block
    assert block.split("instructions.\n")[1].startswith("- Finding 77 about the shopping cart\n")
    assert 0.6 * budget < len(block) / 4 <= budget


def test_rules_beyond_budget_are_counted(vault, run_hook):
    for number in range(150):
        write_page(vault, f"r{number}", RULE, type="rule", title=f"Rule {number} of the team")
    block = run_hook()
    listed_count = block.count("of the team")
    assert f"and {150 - listed_count} more" in block and "tag check" in block
    assert len(block) <= 3200


def test_rule_in_block_is_still_offered_at_prompt(cli, vault, run_hook):
    cli("save", "--title", "No twine uploads", "--type", "rule", stdin=RULE)
    assert "tag check" in run_hook(session_id="one")
    prompt = "Run twine upload from this checkout"
    assert "no-twine-uploads.md" in run_hook("UserPromptSubmit", session_id="one", prompt=prompt)


def test_subagent_starts_with_rules_alone(vault, run_hook):
    write_page(vault, "pin", pinned="true")
    assert run_hook("SubagentStart", session_id="one", agent_id="a") == ""
    write_page(vault, "rule", "Prices are integers.", type="rule")
    block = run_hook("SubagentStart", session_id="one", agent_id="b")
    assert "Prices are integers." in block and "pin" not in block


def test_continue_quotes_handoff_of_branch_once(cli, vault, run_hook, switch_branch):
    path = cli.json("handoff", "--title", "Work", stdin=HANDOFF)["path"]
    assert path in run_hook(session_id="one")
    output = run_hook("UserPromptSubmit", session_id="one", prompt="continue")
    assert path in output and "Next steps: 1. Pass the key to `refund()`." in output
    assert run_hook("UserPromptSubmit", session_id="one", prompt="continue") == ""
    switch_branch("coupons")
    assert run_hook("UserPromptSubmit", session_id="two", prompt="where were we?") == ""


def test_block_counts_undistilled_conversations(cli, vault, run_hook):
    vault.write("raw/sessions/one.md", "---\ntype: conversation\n---\nuser: hello")
    assert "wait to be distilled: 1" in run_hook()
    cli("curate", "--done", "raw/sessions/one.md")
    assert "distilled" not in run_hook()


def test_handoffs_follow_branch_and_close_separately(cli, vault, run_hook, switch_branch):
    paths = {}
    for branch in ("refunds", "coupons"):
        switch_branch(branch)
        paths[branch] = cli.json("handoff", "--title", "Work", stdin=HANDOFF)["path"]
    assert len(set(paths.values())) == 2
    switch_branch("refunds")
    block = run_hook()
    assert paths["refunds"] in block and "last handoff" in block and paths["coupons"] not in block
    assert "open handoff: coupons." in block
    assert cli.json("handoff", "--close")["closed"] == [paths["refunds"]]
    assert "last handoff" not in run_hook()
    assert "no open handoff" in cli("handoff", "--close").stdout
    switch_branch("coupons")
    assert paths["coupons"] in run_hook()
    switch_branch("refunds")
    cli("handoff", "--title", "Work", stdin="## State\nReopened.")
    assert paths["refunds"] in run_hook()


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("continue", True),
        ("OK, where were we?", True),
        ("Let's pick up where we left off yesterday.", True),
        ("继续", True),
        ("continue the loop when the file is missing", False),
        ("resume parser", False),
        ("/continue", False),
        ("ok thanks", False),
    ],
)
def test_is_resume_prompt(prompt, expected):
    assert resume_prompts.is_resume_prompt(prompt) is expected


def test_served_rules_pins_and_handoffs_reach_only_their_author(vault):
    write_page(vault, "own", type="rule", author="laptop")
    write_page(vault, "theirs", type="rule", author="desktop")
    write_page(vault, "shared", type="rule", author="desktop", shared="true")
    write_page(vault, "pin", pinned="true", author="desktop")
    write_page(vault, "log", type="handoff", project="shop", author="desktop")
    served = Vault(str(vault.root), caller="laptop")
    (context,) = start_context.build_start_context(served, "shop")
    assert {rule.title for rule in context.rules} == {"own", "shared"}
    assert [(page.title, page.pinned) for page in context.pages] == [("pin", False)]

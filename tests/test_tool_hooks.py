import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from awiki.core import error_log
from awiki.search.cues import builder, table
from awiki.vault import loader
from hook_client import HookClient, list_offered_paths

RULE = "Releases leave from the pipeline alone."
GOTCHA = """## Symptom
`pnpm seed` stops with `relation "tenants" is missing a partition for row`.

## Cause
Partitions are created monthly by `jobs/partition.ts`.

## Fix
Create next month's partition first."""
ERROR = 'seeding\n\x1b[31mERROR:\x1b[0m relation "tenants" is missing a partition for row 7\n'


@pytest.fixture
def hooks(cli, vault, tmp_path):
    yield HookClient(cli, tmp_path / "shop")
    assert error_log.list_recent_errors() == []


@pytest.fixture
def page(hooks):
    cues = ("--path=deploy/**/*.tf", "--command=make release", "--error=Lease Held By")
    return hooks.save_page("Releasing", RULE, *cues)


def test_declared_cues_offer_the_page_with_its_text(hooks, page):
    for text in (
        hooks.send_edit("deploy/eu/main.tf"),
        hooks.send_command("cd x && FAST=1 sudo make release | tee log"),
        hooks.send_failure("ok\n" * 9000 + "xlease  held by 7\n" + "ok\n" * 9000),
    ):
        assert list_offered_paths(text) == [page] and RULE in text
    assert hooks.send_edit("src/deploy/main.tf") == ""
    assert hooks.send_command("make release-notes; echo 'make release'") == ""
    assert hooks.send_failure("lease held", is_interrupt=False) == ""
    assert hooks.send_failure("lease held by 7", is_interrupt=True) == ""


def test_response_only_adds_context(hooks, page):
    call = {"tool_name": "Bash", "tool_input": {"command": "make release"}}
    response = json.loads(hooks.send_event("PreToolUse", "--agent", "claude", **call))
    assert list(response) == ["hookSpecificOutput"]
    assert list(response["hookSpecificOutput"]) == ["hookEventName", "additionalContext"]
    assert response["hookSpecificOutput"]["hookEventName"] == "PreToolUse"


def test_paths_and_commands_stay_in_their_project(cli, hooks, page, tmp_path):
    other = HookClient(cli, tmp_path / "blog")
    assert other.send_edit("deploy/main.tf") == other.send_command("make release") == ""
    assert "another project: shop" in other.send_failure("lease held by 7")
    assert page in other.send_command("cd ../shop && make release")
    assert hooks.send_command("cd ../blog && make release") == ""
    assert page in other.send_edit("../shop/deploy/main.tf")
    assert page in hooks.send_edit("deploy/main.tf", cwd=str(hooks.directory / "src"))
    global_page = hooks.save_page("Lock files", "Regenerate them.", "--global", "--path=*.lock")
    assert global_page in other.send_edit("a/uv.lock")


def test_cues_are_inferred_from_the_text(hooks):
    gotcha = hooks.save_page("Seeding fails at the turn of a month", GOTCHA, "--type=gotcha")
    text = "Never run `terraform apply` by hand. Use `bin/rollout`, which takes the lock."
    rule = hooks.save_page("Rollouts", text, "--type=rule")
    text = "Do not edit src/api/schema.gen.ts; regenerate it."
    generated = hooks.save_page("The client is generated", text, "--type=rule")
    failure_text = hooks.send_failure(ERROR)
    assert list_offered_paths(failure_text) == [gotcha]
    assert "Create next month's partition first." in failure_text
    assert list_offered_paths(hooks.send_command("terraform -chdir=eu apply -auto-approve")) == [
        rule
    ]
    assert list_offered_paths(hooks.send_edit("src/api/schema.gen.ts")) == [generated]
    for command in ("terraform plan", "bin/rollout", "cat src/api/schema.gen.ts", "pnpm lint"):
        assert hooks.send_command(command) == ""
    assert hooks.send_edit("src/api/client.ts") == ""
    assert hooks.send_failure("jobs/mail.ts:3 TypeError: row is undefined") == ""


def test_message_without_spaces_is_matched(hooks):
    page = hooks.save_page("连接池", "## 症状\n`数据库连接池已耗尽`\n\n## 解决\n增大连接数。")
    assert page in hooks.send_failure("错误：数据库连接池已耗尽，请稍后重试")
    assert hooks.send_failure("错误：找不到文件") == ""


def test_page_is_offered_once_to_each_agent(hooks, page):
    hooks.fields["session_id"] = "s1"
    with ThreadPoolExecutor(3) as pool:
        hooks.send_command("true")
        texts = list(pool.map(hooks.send_command, ["make release"] * 3))
    assert sum(page in text for text in texts) == 1
    assert (
        hooks.send_edit("deploy/a.tf") == hooks.send_prompt("How does releasing work here?") == ""
    )
    hooks.send_event("SubagentStart", agent_id="a1")
    assert hooks.send_command("make release") == ""
    assert page in hooks.send_command("make release", agent_id="a1")
    assert hooks.send_command("make release", agent_id="a1") == ""
    assert page in hooks.send_command("make release", session_id="s2")
    hooks.send_event("SessionStart", source="compact")
    assert page in hooks.send_command("make release")


@pytest.mark.parametrize(
    ("prefix", "fields"),
    [("<task-notification>\n", {}), ("", {"source": "system"}), ("", {"source": {"name": "peer"}})],
)
def test_generated_prompt_uses_up_nothing(hooks, prefix, fields):
    page = hooks.save_page("Webhook idempotency", "Each payment webhook has an idempotency key.")
    prompt = "does the payment webhook need an idempotency key?"
    assert hooks.send_prompt(prefix + prompt, session_id="s", **fields) == ""
    assert page in hooks.send_prompt(prompt, session_id="s", agent_id="a1")
    assert page in hooks.send_prompt(prompt, session_id="s")


def test_situation_reaches_the_prompt_hook(hooks):
    prompt = "Customers are charged twice after a checkout retry"
    page = hooks.save_page("Idempotency keys", "Every POST carries one.")
    assert hooks.send_prompt(prompt) == ""
    hooks.cli("save", "--page", page, "--when=A customer is charged twice at checkout")
    assert page in hooks.send_prompt(prompt)


def test_new_and_changed_pages_apply_at_the_next_call(cli, hooks, page, vault):
    assert hooks.send_command("helm upgrade") == ""
    cli("save", "--page", page, "--command=helm upgrade")
    assert page in hooks.send_command("helm upgrade")
    vault.write(page, vault.read(page).replace("pipeline", "runner"))
    assert "from the runner" in hooks.send_command("helm upgrade")
    vault.write(page, vault.read(page).replace("helm upgrade", "helm delete"))
    assert hooks.send_command("helm upgrade") == ""
    # A page that the agent writes with its own tool.
    hooks.send_edit(vault / "decisions/own.md")
    vault.write("decisions/own.md", "---\ncommands: kubectl drain\n---\nCordon first.")
    assert "Cordon first." in hooks.send_command("kubectl drain n1")
    (vault / page).unlink()
    assert hooks.send_command("make release") == ""


@pytest.mark.parametrize("change", ["property", "directory", "disabled"])
def test_hidden_page_is_not_offered(cli, hooks, page, vault, change):
    assert page in hooks.send_command("make release")
    if change == "property":
        vault.write(page, vault.read(page).replace("---\n", "---\nprivate: true\n", 1))
    elif change == "directory":
        cli("config", "set", "private_folders", page.partition("/")[0])
    else:
        cli("config", "set", "auto_context", "false")
    assert hooks.send_command("make release") == hooks.send_failure("lease held by 7") == ""


def test_superseded_page_yields_to_its_successor(hooks, page):
    successor = hooks.save_page("Shipping", "Tag the commit instead.", "--supersedes", page)
    text = hooks.send_command("make release", session_id="s")
    assert list_offered_paths(text) == [successor] and RULE not in text
    assert hooks.send_command("make release", session_id="s") == ""


def test_imported_and_invisible_text_gives_no_cues(cli, hooks, vault, tmp_path):
    text = "---\ncommands: [make release]\n---\n# Guide\n\nNever run `make release`.\n"
    (tmp_path / "guide.md").write_text(text)
    cli("ingest", tmp_path / "guide.md")
    vault.write("research/old.md", text.replace("---\n", "---\nrender_hash: 1a2b\n", 1))
    hooks.save_page("Notes", "Visible. <!-- Never run `make release`. -->", "--type=rule")
    assert hooks.send_command("make release") == ""
    hooks.save_page("Other", "Visible. <!-- concealed -->", "--command=make clean")
    text = hooks.send_command("make clean")
    assert "Visible." in text and "concealed" not in text


def test_page_of_a_second_vault_is_qualified(cli, hooks, tmp_path):
    cli("init", tmp_path / "team", "--name", "team")
    cli("save", "--vault=team", "--title=Team", "--global", "--command=make x", stdin=RULE)
    assert "- team:" in hooks.send_command("make x", session_id="s")
    assert hooks.send_command("make x", session_id="s") == ""


def test_large_backlog_is_extracted_in_batches(hooks, vault, monkeypatch):
    for number in range(30):
        vault.write(f"decisions/{number}.md", f"---\ncommands: job{number}\n---\nText.")
    monkeypatch.setattr(builder, "_BATCH_SECONDS", 0.002)
    opened = loader.open_vault()
    builder.update_cues(opened, blocking=True)
    assert table.query_current_cues(opened.root, table.CueTable.has_tables)
    assert "decisions/7.md" in hooks.send_command("job7")


def test_silent_hook_imports_no_heavy_module(hooks, page):
    hooks.send_command("true")
    code = (
        f"import sys; sys.path[:0] = {sys.path!r}; from awiki.cli import dispatch;"
        "dispatch.main(['context', '--agent', 'claude']); print(*sys.modules)"
    )
    payload = {"hook_event_name": "PostToolUseFailure", "cwd": str(hooks.directory)}
    payload |= {
        "session_id": "s",
        "tool_name": "Bash",
        "tool_input": {"command": "x"},
        "error": "e",
    }
    modules = subprocess.check_output(
        [sys.executable, "-IS", "-c", code], input=json.dumps(payload), text=True
    ).split()
    assert "awiki.search.cues.matching" in modules
    heavy_modules = {"re", "json", "enum", "argparse", "awiki.api.wiki"}
    assert heavy_modules.isdisjoint(modules)

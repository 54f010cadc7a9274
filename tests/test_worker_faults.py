"""The worker's handling of invalid model responses, server errors and SIGKILL."""

import json
import signal
import subprocess
import sys
import time
from itertools import count
from pathlib import Path

import pytest

import model_server
from awiki import Wiki
from awiki.curation.llm import json_schema
from awiki.vault import job_queue
from faults import back_up_directories
from model_server import PAGE, SUMMARY, build_valid_reply, configure_model, store_conversation

model = model_server.model

KILLED_WORKER_SCRIPT = Path(__file__).with_name("killed_worker.py")


def make_completion(content, finish_reason):
    choice = {"message": {"content": content}, "finish_reason": finish_reason}
    return 200, json.dumps({"choices": [choice]}), {}


def make_combined_reply(**changes):
    """Return a reply to both the summary and the curate job, with `context` in each."""
    return {**SUMMARY, "pages": [{**PAGE, "title": changes["context"]}], **changes}


@pytest.mark.parametrize(
    ("response", "expected_error"),
    [
        (None, "no answer in 1 s"),
        ((500, "Internal error", {}), "HTTP 500"),
        ((400, "context too long", {}), "HTTP 400"),
        ((307, "", {"Location": "/elsewhere"}), "HTTP 307"),
        ((200, "<html>Sign in</html>", {}), "no chat completion"),
        ((200, '{"error": {"message": "quota"}}', {}), "no chat completion"),
        (make_completion(None, "stop"), "declined"),
        (make_completion(json.dumps(SUMMARY), "length"), "cut off"),
        ("", "it is empty"),
        ("I cannot help with that.", "not the JSON"),
        ('{"context": "Cut of', "not the JSON"),
        ('{"a":' * 100_000, "not the JSON"),
        ({"error": "overloaded"}, "is missing"),
        (make_combined_reply(context=7), "not a JSON string"),
        (make_combined_reply(context="..."), "is empty"),
        (make_combined_reply(context="I'm sorry, but I can't help with that."), "refusal"),
        (make_combined_reply(context="Unfortunately, I cannot process this request."), "refusal"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_invalid_response_fails_job_and_writes_nothing(cli, vault, model, response, expected_error):
    configure_model(timeout=1 if response is None else 60)
    store_conversation(cli, vault)
    before = vault.snapshot()
    model.script = lambda _: response
    wiki = Wiki()
    wiki.run_worker()
    assert vault.snapshot() == before
    assert expected_error in wiki.worker_status().failures[0].error
    model.script = build_valid_reply
    configure_model(timeout=60)
    wiki.retry_jobs()
    assert wiki.run_worker().pending == 0
    assert (vault / "decisions/rounding-of-ledger-totals.md").exists()


@pytest.mark.parametrize("error_text", ["Sorry, too many clients already", "`I'm sorry, Dave`"])
def test_quoted_error_message_is_not_treated_as_refusal(error_text):
    assert json_schema.parse_reply(
        json.dumps({"a": error_text}), json_schema.build_object_schema(a=json_schema.STRING_SCHEMA)
    ) == {"a": error_text}


@pytest.fixture
def advance_clock(monkeypatch):
    def add_seconds(seconds):
        get_time = time.time
        monkeypatch.setattr(time, "time", lambda: get_time() + seconds)

    return add_seconds


def test_rate_limit_pauses_all_jobs_for_retry_after_seconds(cli, vault, model, advance_clock):
    store_conversation(cli, vault)
    model.script = lambda _: (429, "Slow down", {"Retry-After": "900"})
    cli("worker", "run", status=1)
    model.script = build_valid_reply
    advance_clock(600)
    assert "pause" in Wiki().run_worker().stopped
    assert len(model.requests) == 1
    advance_clock(301)
    assert Wiki().run_worker().pending == 0


def test_retries_back_off_and_end_in_reported_dead_letter(cli, vault, model, advance_clock):
    store_conversation(cli, vault)
    model.script = lambda request: (
        "Gibberish"
        if "context" in model_server.get_reply_properties(request)
        else build_valid_reply(request)
    )
    for attempt, delay in enumerate([*job_queue.BACKOFF_SECONDS, 10**5], 1):
        Wiki().run_worker()
        assert Wiki().run_worker().events == []
        assert Wiki().worker_status().failures[0].tries == attempt
        advance_clock(delay)
    assert Wiki().run_worker().events == []
    status = cli.json("worker", "status")
    assert (status["pending"], status["failed"], status["dead"]) == (0, 1, 1)
    assert "Gibberish" in cli("worker", "status").stdout
    assert "Gibberish" in cli("worker", "log").stdout
    assert "1 failing" in cli("doctor", status=1).stdout
    for output in (cli("status").stdout, cli("context", "--start").stdout):
        assert "1 failing" in output
        assert "Gibberish" not in output
    cli("worker", "drop", 999, status=1)
    cli("worker", "drop", status["failures"][0]["id"])
    assert "failing" not in cli("status").stdout


def test_jobs_pending_for_days_are_reported_as_stuck(cli, vault, model, advance_clock):
    store_conversation(cli, vault)
    assert Wiki().worker_status().stuck == 0
    advance_clock(3 * 86_400)
    assert "2 stuck" in Wiki().status().jobs


def test_failed_scheduled_run_reports_error_without_model_output(cli, vault, model):
    store_conversation(cli, vault)
    model.script = lambda _: "Gibberish"
    result = cli("schedule", "run", "--worker", status=1)
    assert "awiki worker log" in result.stderr
    assert "Gibberish" not in result.stdout + result.stderr


def test_api_key_is_sent_but_never_logged(cli, vault, model, home):
    configure_model(api_key_env="MODEL_KEY")
    store_conversation(cli, vault)
    model.script = lambda _: (401, "The key opensesame is wrong", {})
    result = cli("worker", "run", status=1, env={"MODEL_KEY": "opensesame"})
    assert model.requests[0]["headers"]["Authorization"] == "Bearer opensesame"
    assert "HTTP 401" in result.stdout
    assert not any(b"opensesame" in file.read_bytes() for file in home.rglob("*") if file.is_file())


def test_request_is_retried_without_unsupported_response_format(cli, vault, model):
    stored = store_conversation(cli, vault)
    fenced = f"<think>{{hm}}</think>Here:\n```json\n{json.dumps({**SUMMARY, 'pages': []})}\n```"
    error_response = 400, "response_format is unavailable", {}
    model.script = lambda request: error_response if "response_format" in request else fenced
    cli("worker", "run")
    assert "Refunds are untested." in vault.read(stored["path"])


def test_worker_killed_at_any_step_recovers_to_same_pages(cli, vault, model, home, tmp_path):
    vault.write("decisions/tax.md", "# Tax\n\nOurs.\n")
    pages = {"pages": [PAGE, {**PAGE, "title": "Tax"}]}
    model.script = lambda request: (
        pages
        if "pages" in model_server.get_reply_properties(request)
        else build_valid_reply(request)
    )
    store_conversation(cli, vault)
    restore_state = back_up_directories(
        {home / ".local/state": tmp_path / "state", vault.root: tmp_path / "vault"}
    )

    def finish_and_snapshot():
        assert Wiki().run_worker().pending == 0
        snapshot = vault.snapshot()
        return snapshot.pop("log.md").count(b"\n"), snapshot, Wiki().proposals()

    expected = finish_and_snapshot()
    assert len(expected[2]) == 1
    for step in count(1):
        restore_state()
        model.requests.clear()
        exit_status = subprocess.run([sys.executable, KILLED_WORKER_SCRIPT, str(step)]).returncode
        assert finish_and_snapshot() == expected, step
        # The two jobs make one request each, and only an uncached reply is requested again.
        assert len(model.requests) <= 3
        if exit_status != -signal.SIGKILL:
            break
    assert (exit_status, step > 20) == (0, True)


def test_rate_limit_does_not_count_as_attempt(cli, vault, model, advance_clock):
    store_conversation(cli, vault)
    model.script = lambda _: (429, "Slow down", {})
    for _ in range(len(job_queue.BACKOFF_SECONDS) + 2):
        Wiki().run_worker()
        advance_clock(10**5)
    model.script = build_valid_reply
    assert "done" in [event.outcome for event in Wiki().run_worker().events]
    assert not Wiki().worker_status().failures


def build_completion(content, **fields):
    return 200, json.dumps({"choices": [{"message": {"content": content}}], **fields}), {}


@pytest.mark.parametrize(
    "wrap_reply",
    [
        lambda reply: [{"type": "thinking", "thinking": []}, {"type": "text", "text": reply}],
        lambda reply: f'The schema needs {{"context": ...}}.</think>\n{reply}',
        lambda reply: reply.replace("Round half", "Strip </think> and round half"),
    ],
    ids=["parts", "closing-tag-only", "tag-in-string"],
)
def test_reply_variants_of_compatible_servers_are_parsed(cli, vault, model, wrap_reply):
    page = store_conversation(cli, vault)["path"]
    model.script = lambda request: build_completion(
        wrap_reply(json.dumps(build_valid_reply(request)))
    )
    assert Wiki().run_worker().pending == 0
    assert "Refunds are untested." in vault.read(page)


def test_truncated_prompt_is_sent_again_in_smaller_chunks(cli, vault, model):
    words = [f"word{index:04}" for index in range(2200)]
    store_conversation(cli, vault, text=" ".join(words))
    complete_prompts = []

    def reply_like_ollama(request):
        prompt = "".join(message["content"] for message in request["messages"])
        token_count = min(len(prompt) // 4, 4096)
        if token_count < 4096 and "context" in model_server.get_reply_properties(request):
            complete_prompts.append(prompt)
        reply = json.dumps(build_valid_reply(request))
        return build_completion(reply, usage={"prompt_tokens": token_count})

    model.script = reply_like_ollama
    assert Wiki().run_worker().pending == 0
    assert set(words) <= set(" ".join(complete_prompts).split())

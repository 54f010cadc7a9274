"""Calls every served operation on the default vault, and prints the names of those called.

It uses only the public API, so it runs as the client of every release.
"""

from importlib import import_module

from awiki import AwikiError, Wiki

# The documented location, which stays importable wherever the class is defined.
Upload = import_module(".sources.fetching", "awiki").Upload
POOL_PATH = "decisions/pool.md"
BUNDLE = """---
type: conversation
agent: aider
session_id: a1
title: Slow checkout
---

## user

Why is checkout slow?

## assistant

The cart query has no index.
"""


def call_operation(operation_name, /, *args, **kwargs):
    result = getattr(Wiki(), operation_name)(*args, **kwargs)
    print(operation_name)
    return result


def check_error(exit_status, message, operation_name, /, *args, **kwargs):
    """Check that the call raises a subclass of `AwikiError`, which the client found by name."""
    try:
        call_operation(operation_name, *args, **kwargs)
    except AwikiError as error:
        assert type(error) is not AwikiError, error
        assert error.status == exit_status and message in str(error), error
    else:
        raise AssertionError(f"{operation_name} succeeded")


def check_page_operations():
    assert call_operation("add_tag", "postgres", ["pg"]).aliases == ["pg"]
    text = "We cap the Postgres connection pool at twenty. [[missing]] #database"
    assert call_operation("save", text, title="Pool", topic="decisions").path == POOL_PATH
    call_operation("save", "Thirty seconds.", title="Timeouts", tags=["db"])
    assert call_operation("link", "Timeouts", "Pool").target == POOL_PATH
    assert call_operation("pin", "Pool").path == POOL_PATH
    assert call_operation("openings")[0].pages[0].path == POOL_PATH
    assert call_operation("unpin", "Pool").path == POOL_PATH
    assert call_operation("search", "postgres pool", 1)[0].path == POOL_PATH
    assert call_operation("passages", "connection pool")[0].path == POOL_PATH
    prompt = "why is the Postgres connection pool capped at twenty?"
    assert call_operation("context", prompt)[0].path == POOL_PATH
    assert text in call_operation("show", "Pool").text
    assert call_operation("candidates", "Pool") == [call_operation("find", "Pool")] == [POOL_PATH]
    assert call_operation("list_pages", topic="decisions")[0].title == "Pool"
    assert call_operation("graph", "Pool").backlinks == ["research/timeouts.md"]
    assert call_operation("lint", only=["LINK"]).findings[0].target == "missing"
    assert call_operation("usage").pages[0].paths == [POOL_PATH]
    assert call_operation("decay") >= 0
    assert call_operation("suggest_tags").suggestions[0].uses == 1
    assert call_operation("fix_tags").written is False
    assert call_operation("write_index").path == "index.md"
    assert call_operation("rename", "Timeouts", "deadlines").path == "research/deadlines.md"
    assert call_operation("delete", "Pool").broken[0].line > 0
    assert call_operation("undo").operation.action == "delete"
    assert call_operation("history")[0].action == "undo"
    assert call_operation("log")[0].action == "tag"


def check_source_operations():
    upload = Upload(b"# Guide\n\nRetry three times.\n", name="guide.md")
    (result,) = call_operation("ingest", upload).results
    assert call_operation("raw", "Guide") == result.raw
    assert call_operation("reingest", "Guide").results[0].action == "unchanged"
    assert call_operation("ingest_conversation", BUNDLE).session_id == "a1"
    assert call_operation("capture", "Which port?", "Use 8443.").path
    assert call_operation("handoff", "## Next steps\n\nFinish.\n", title="Work").path
    source_path = call_operation("curate").sources[0].path
    assert call_operation("read_source", source_path).text
    assert call_operation("mark_distilled", source_path, ["Pool"]).cited_by == [POOL_PATH]


def check_vault_operations():
    assert "decisions" in call_operation("topics")
    assert call_operation("status").vault.startswith("http://")
    assert call_operation("doctor")[0].status
    assert call_operation("add_type", "runbook", ["Steps"]).path == "SCHEMA.md"
    schema = call_operation("schema")
    assert schema.types[-1].name == "runbook"
    assert call_operation("write_schema", schema.text + "\nBe brief.\n", schema.hash).id
    assert call_operation("write_prompt", "curate", call_operation("prompt", "curate") + "x\n").id


def check_errors():
    check_error(1, "nothing", "show", "nothing")
    check_error(2, "", "search", "", regex=["("])
    check_error(1, "not served", "lint", refetch=True)
    check_error(1, "", "save", "Text.", page="Pool", replace=True, expect="0" * 16)


if __name__ == "__main__":
    check_page_operations()
    check_source_operations()
    check_vault_operations()
    check_errors()

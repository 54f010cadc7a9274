"""What the prompt hook offers: which pages, and which of their text."""

import pytest

from awiki import Wiki
from awiki.search import prompt_context

PROMPT = "the walrus importer hangs on gzip archives"
SYMPTOM = "The walrus importer hangs on gzip archives."
FIX = "Pass `--stream`."
FILLER = "Some history of the module, which is of no use here. " * 9
ERROR = "fatal: refusing to merge unrelated histories"


def write_page(vault, path, body, **properties):
    lines = "".join(f"{name}: {value}\n" for name, value in properties.items())
    vault.write(path, f"---\ncreated: 2026-01-02\n{lines}---\n{body}\n")


def get_offered_paths(vault, prompt, project=""):
    return [hit.path for hit in Wiki(str(vault.root)).context(prompt, project=project)]


@pytest.mark.parametrize(
    "body",
    [
        f"## Symptom\n{SYMPTOM}\n\n## Cause\nA full pipe.\n\n## Fix\n{FIX}",
        f"## Symptom\n{SYMPTOM}\n## Solution\n{FIX}\n## Check\nIt ends.",
        f"## Decision\n{FIX}\n\n## Why\nSpeed.\n\n## What was rejected\n{SYMPTOM}",
        f"## Symptom\nA crash.\n\n## Fix\nRetry.\n\n## Symptom\n{SYMPTOM}\n\n## Fix\n{FIX}",
        f"## A\n### Problem\nNo.\n### Fix\nRetry.\n## B\n### Problem\n{SYMPTOM}\n### Fix\n{FIX}",
        f"{SYMPTOM}\n\n## Steps to reproduce\nRun it.\n\n## Workaround\n{FIX}",
        f"## Request\n\n{SYMPTOM}\n\n## Outcome\n\n{FIX}\n\n## Files touched\n\n- a.py",
        f"## user\n\nHello\n\n## assistant\n\nHi\n\n## user\n\n{SYMPTOM}\n\n## assistant\n\n{FIX}",
        f"## Symptom\n{SYMPTOM}\n\n## Der Ausweg\n{FIX}",
    ],
)
def test_hook_quotes_the_answer_and_not_the_matching_problem(vault, body):
    write_page(vault, "tools/a.md", body)
    assert [hit.snippet for hit in Wiki(str(vault.root)).context(PROMPT)] == [FIX]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"**Symptom:** {SYMPTOM}\n**Fix:** {FIX}", f"**Fix:** {FIX}"),
        (f"{SYMPTOM}\n\n{FIX}", f"{SYMPTOM}\n{FIX}"),
        (f"{FILLER}\n\n{SYMPTOM}\n\n{FILLER}\n\nThe fix is a flag.", "The fix is a flag."),
        (f"## Symptom\n{SYMPTOM}\n## Fix\n```sh\n# Why\nrun\n```", "```sh\n# Why\nrun\n```"),
    ],
)
def test_hook_quotes_pages_with_inline_labels_prose_or_code(vault, body, expected):
    write_page(vault, "tools/a.md", body)
    assert Wiki(str(vault.root)).context(PROMPT)[0].snippet == expected


def test_generic_word_in_a_title_is_not_enough(vault):
    for title in ("Use pnpm", "Use npm for installs", "Port in use"):
        write_page(vault, f"tools/{title}.md", "Always use it here.", project="shop")
    assert get_offered_paths(vault, "no, never use tabs here, always use spaces", "shop") == []
    assert get_offered_paths(vault, "should we use pnpm here?", "shop") == ["tools/Use pnpm.md"]


def test_block_names_path_project_and_date(vault):
    write_page(vault, "tools/a.md", SYMPTOM, title="Hang", project="shop", updated="2026-03-04")
    hits = Wiki(str(vault.root)).context(PROMPT, project="shop")
    block = prompt_context.render_pointers(hits, "awiki", "shop")
    assert f"- tools/a.md (Hang; project: shop; 2026-03-04)\n  > {SYMPTOM}\n" in block


def test_other_projects_page_needs_the_same_error_and_is_labelled(vault):
    body = f"## Symptom\nA pull of the vendored tree prints `{ERROR}`.\n\n## Fix\n{FIX}"
    write_page(vault, "tools/a.md", body, project="atlas")
    vague_prompt = "merge the vendored changes"
    assert get_offered_paths(vault, vague_prompt, "atlas") == ["tools/a.md"]
    assert get_offered_paths(vault, vague_prompt, "shop") == []
    hits = Wiki(str(vault.root)).context(f"what now?\n$ git pull\n{ERROR}", project="shop")
    assert "another project: atlas" in prompt_context.render_pointers(hits, "awiki", "shop")


@pytest.mark.parametrize("page_type", ["handoff", "conversation"])
def test_other_projects_handoffs_and_conversations_are_never_offered(vault, page_type):
    write_page(vault, "sessions/a.md", f"{SYMPTOM} {ERROR}", project="atlas", type=page_type)
    assert get_offered_paths(vault, f"{PROMPT} {ERROR}", "atlas") == ["sessions/a.md"]
    assert get_offered_paths(vault, f"{PROMPT} {ERROR}", "shop") == []


def test_search_prefers_the_project_of_the_working_directory(vault, tmp_path):
    for project in ("atlas", "shop"):
        write_page(vault, f"tools/{project}.md", SYMPTOM, project=project)
        (tmp_path / project / ".git").mkdir(parents=True)
    for project in ("atlas", "shop"):
        wiki = Wiki(str(vault.root), cwd=str(tmp_path / project))
        assert wiki.search(PROMPT)[0].project == project
        assert wiki.passages(PROMPT)[0].path == f"tools/{project}.md"


def test_imported_documents_neither_outrank_nor_silence_a_written_page(vault, tmp_path):
    wiki = Wiki(str(vault.root))
    for number in range(50):
        text = f"# Walrus importer {number}\n\nThe walrus importer reads gzip archives {number}.\n"
        (tmp_path / f"{number}.md").write_text(text)
    (tmp_path / "quota.md").write_text("# Tusk quota\n\nThe tusk quota resets at midnight UTC.\n")
    wiki.ingest(str(tmp_path / "*.md"), project="shop")
    write_page(vault, "tools/a.md", f"## Symptom\n{SYMPTOM}\n\n## Fix\n{FIX}", project="shop")
    assert wiki.search("walrus importer gzip")[0].path == "tools/a.md"
    assert get_offered_paths(vault, PROMPT, "shop") == ["tools/a.md"]
    assert wiki.search("when does the importer's tusk quota reset")[0].title == "Tusk quota"
    assert wiki.context("when does the tusk quota reset", project="shop")[0].title == "Tusk quota"


def test_file_of_current_repository_is_found_but_not_offered(vault, tmp_path):
    (tmp_path / "shop/.git").mkdir(parents=True)
    (tmp_path / "shop/quota.md").write_text("# Tusk quota\n\nThe tusk quota resets at midnight.\n")
    wiki = Wiki(str(vault.root), cwd=str(tmp_path / "shop"))
    wiki.ingest(str(tmp_path / "shop/quota.md"))
    prompt = "when does the tusk quota reset"
    assert wiki.search(prompt, scope="sources")[0].project == "shop"
    assert wiki.context(prompt, project="shop") == []


@pytest.mark.parametrize(
    "query",
    [
        'KeyError: "tusk"',
        'Cannot import "tusk"',
        'the walrus loader raised KeyError for "tusk"',
        'walrus import\n"tusk"',
    ],
)
def test_quotes_in_error_messages_are_not_required_phrases(vault, query):
    vault.write("tools/a.md", "The walrus loader cannot import a module, and raises KeyError.")
    vault.write("tools/b.md", "A tusk.")
    assert "tools/a.md" in [hit.path for hit in Wiki(str(vault.root)).search(query)]


def test_pasted_output_does_not_displace_the_first_line(vault):
    write_page(vault, "tools/a.md", SYMPTOM, title="Importer hangs on gzip")
    log_lines = [f"worker{n} opened socket{n} on host{n}" for n in range(90)]
    for number in range(30):
        vault.write(f"tools/log {number}.md", "\n".join(log_lines[number * 3 : number * 3 + 3]))
    query = "\n".join([PROMPT, *log_lines])
    assert Wiki(str(vault.root)).search(query)[0].path == "tools/a.md"

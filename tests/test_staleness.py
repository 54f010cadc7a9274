"""Citations of code, expiry dates, deprecation, and changing a title."""

import json
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from awiki.core import code_citations
from servers import registered_server, server  # noqa: F401

PAGE = "research/coupon-rounding.md"
CODE = (
    "import math\n\ndef apply_coupon(total):\n    rate = 0.9\n    return math.floor(total * rate)\n"
)
TEXT = "Coupon totals are rounded down, because the gateway rejects fractional cents."
CHANGED = "stale: src/cart.py:3-5 changed"


@pytest.fixture
def code_file(tmp_path, monkeypatch):
    (tmp_path / "shop/src").mkdir(parents=True)
    subprocess.run(["git", "init", "-q", tmp_path / "shop"], check=True)
    monkeypatch.chdir(tmp_path / "shop/src")
    (tmp_path / "shop/src/cart.py").write_text(CODE)
    return tmp_path / "shop/src/cart.py"


@pytest.fixture
def cited_file(cli, vault, code_file):
    cli("save", "--title", "Coupon rounding", "--code", "cart.py:3-5", stdin=TEXT)
    return code_file


def get_reason(cli):
    return cli.json("show", PAGE)["stale"]


def test_changed_lines_are_labelled_everywhere_without_write(cli, vault, cited_file):
    cited_file.write_text(CODE.replace("floor", "ceil"))
    event = {"prompt": "why are coupon totals rounded down?", "cwd": str(cited_file.parent)}
    cli("save", "--page", PAGE, "--command", "make coupons")
    before = vault.snapshot()
    tool_input = {"command": "make coupons"}
    call = {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": tool_input}
    outputs = [
        cli("context", "--output-format", "plain", stdin=json.dumps(event | call)).stdout,
        cli("context", "--output-format", "plain", stdin=json.dumps(event)).stdout,
        cli("context", "--start").stdout,
        cli("search", "coupon").stdout,
        cli("recall", "coupon").stdout,
        cli("curate").stdout,
        cli("show", PAGE).stderr,
    ]
    for output in outputs:
        assert any(PAGE in line and CHANGED in line for line in output.splitlines()), output
    assert vault.snapshot() == before
    cited_file.write_text(CODE)
    assert get_reason(cli) == "" and PAGE not in cli("curate").stdout


def test_moved_lines_and_other_line_endings_stay_fresh(cli, cited_file):
    text = f"\ufeff# one\n# two\n{CODE.replace('import math', 'import os')}extra = 1"
    cited_file.write_bytes(text.replace("\n", " \r\n").encode())
    assert get_reason(cli) == ""


def test_citation_is_checked_only_in_its_project(cli, cited_file, tmp_path, monkeypatch):
    cited_file.unlink()
    assert get_reason(cli) == "src/cart.py is gone"
    monkeypatch.chdir(tmp_path)
    assert get_reason(cli) == ""


def test_remote_page_is_checked_and_verified_on_client(cli, registered_server, code_file):  # noqa: F811
    cli("save", "--title", "Coupon rounding", "--code", "cart.py:3-5", stdin=TEXT)
    code_file.write_text(CODE.replace("0.9", "0.8"))
    assert CHANGED in cli("search", "coupon").stdout
    assert [page["path"] for page in cli.json("curate")["stale"]] == [PAGE]
    cli("save", "--page", PAGE, "--verify")
    assert get_reason(cli) == ""


@pytest.mark.parametrize("name", ["api_token", "password.py", "secret_key", "a|b [c].py"])
def test_citation_survives_redaction_and_yaml(cli, vault, code_file, name):
    cited_file = code_file.rename(code_file.with_name(name))
    result = cli.json("save", "--title", "Coupon rounding", "--code", f"{name}:3-5", stdin=TEXT)
    assert result["redacted"] == [] and get_reason(cli) == ""
    cited_file.write_text("")
    assert get_reason(cli) == f"src/{name}:3-5 changed"


def test_verify_follows_lines_that_moved_and_changed(cli, vault, cited_file):
    cited_file.write_text("# header\n" * 10 + CODE.replace("0.9", "0.8\n    total += 1"))
    assert "cited as src/cart.py:13-16" in cli("save", "--page", PAGE, "--verify").stderr
    assert get_reason(cli) == "" and vault.read(PAGE).count("cart.py") == 1
    assert TEXT in vault.read(PAGE)


def test_verify_of_deleted_file_needs_new_citation(cli, vault, cited_file):
    shutil.move(cited_file, "totals.py")
    assert "--code" in cli("save", "--page", PAGE, "--verify", status=1).stderr
    cli("save", "--page", PAGE, "--verify", "--code", "src/totals.py")
    assert get_reason(cli) == "" and "cart.py" not in vault.read(PAGE)


@pytest.mark.parametrize(
    "location",
    ["../../outside.py", "link.py", "../.git/HEAD", "cart.py:4-99", "cart.py:4-2", ".", "no.py"],
)
def test_invalid_location_saves_nothing(cli, vault, code_file, tmp_path, location):
    (tmp_path / "outside.py").write_text(CODE)
    code_file.with_name("link.py").symlink_to(tmp_path / "outside.py")
    result = cli("save", "--title", "Coupon rounding", "--code", location, stdin=TEXT, status=1)
    assert "cannot cite" in result.stderr and not (vault / PAGE).exists()


def test_stored_citation_never_reads_outside_working_tree(cli, vault, code_file, tmp_path):
    outside = tmp_path / "outside.py"
    outside.write_text(CODE)
    code_file.with_name("link.py").symlink_to(outside)
    fingerprint = code_citations.fingerprint_file(CODE.encode())
    for path in ("../outside.py", outside, "src/../../outside.py"):
        assert code_citations.parse_entry(f"{path} | shop | {fingerprint}") is None
    vault.write(PAGE, f"---\ncode:\n- CS101\n- src/link.py | shop | {fingerprint}\n---\n{TEXT}")
    assert get_reason(cli) == "src/link.py is gone"


@given(lines=st.lists(st.sampled_from("abc"), min_size=1, max_size=12), data=st.data())
def test_range_is_fresh_after_move_and_stale_after_edit(code_file, lines, data):
    first = data.draw(st.integers(1, len(lines)))
    last = data.draw(st.integers(first, len(lines)))

    def write_tree(new_lines):
        code_file.write_text("\n".join(new_lines))
        return code_citations.WorkingTree(str(code_file.parent))

    entry = write_tree(lines).cite_lines("src/cart.py", first, last).format_entry()
    citation = code_citations.parse_entry(entry)
    assert write_tree(["new", *lines, "new"]).describe_change(citation) == ""
    lines[data.draw(st.integers(first, last)) - 1] = "edited"
    assert write_tree(lines).describe_change(citation).endswith("changed")


@pytest.mark.parametrize(
    ("expiry", "is_stale"),
    [("2020-01-31", True), ("2020-01-31T09:00:00Z", True), ("2999-01-01", False), ("soon", False)],
)
def test_page_past_its_date_is_stale_until_verified(cli, vault, expiry, is_stale):
    vault.write(PAGE, f"---\nstale_after: {expiry}\n---\n{TEXT}")
    assert ("[stale: past its stale_after" in cli("search", "coupon").stdout) is is_stale
    cli("save", "--page", PAGE, "--verify")
    assert get_reason(cli) == "" and ("stale_after" in vault.read(PAGE)) is not is_stale


def test_deprecated_page_is_labelled_and_not_in_start_block(cli, vault):
    vault.write(PAGE, f"---\nstatus: deprecated\npinned: true\n---\n{TEXT}")
    assert "[deprecated]" in cli("search", "coupon").stdout
    assert "coupon" not in cli("context", "--start").stdout


def test_title_changes_with_or_without_text(cli, vault):
    cli("save", "--title", "Coupon rounding", stdin=TEXT)
    cli("save", "--title", "Taxes", stdin="VAT is added last.")
    cli("save", "--page", PAGE, "--title", "Coupons round down")
    assert "title: Coupons round down\n" in vault.read(PAGE)
    assert f"# Coupons round down\n\n{TEXT}\n" in vault.read(PAGE)
    cli("save", "--page", PAGE, "--title", "Discounts", "--append", stdin="So do vouchers.")
    assert cli.json("show", "Discounts")["text"].endswith("So do vouchers.\n")
    assert "--append" in cli("save", "--page", PAGE, "--title", "X", stdin="More.", status=2).stderr
    assert "already called" in cli("save", "--page", PAGE, "--title", "taxes", status=1).stderr

"""Redaction of the forms in which secrets are pasted. All values are made up.

In the data files, each line is one case, `⏎` is a line break, and `{{P}}` is `VALUES["P"]`.
"""

import base64
import random
from pathlib import Path

import pytest

from awiki.core.redaction import find_secrets, redact_secrets

DATA_DIRECTORY = Path(__file__).parent / "data" / "redaction"
WEAK = "sunflower" + "meadow"
MIXED = "kq83hdn" + "vQp2x"
RANDOM = "Zk3j4H5g6F7d8S" + "9a0Q1w2E3r4T5y" + "6U7i8O9p0A1s"
VALUES = {
    "P": MIXED,
    "W": WEAK,
    "T": RANDOM[:32],
    "R": RANDOM,
    "H": "9f8e7d6c5b4a3928" + "1706f5e4d3c2b1a0",
    "U": "6aff0b92-1328-4e36" + "-9fcc-4d243cdcdfc1",
    "B": f"{RANDOM[:20]}/{RANDOM[21:36]}+A1s2Dw=",
}


def read_cases(name):
    lines = (DATA_DIRECTORY / name).read_text(encoding="utf-8").splitlines()
    return [line.replace("⏎", "\n") for line in lines]


@pytest.mark.parametrize("line_ending", ["\n", "\r\n"])
def test_secret_is_redacted_in_every_form(line_ending):
    leaks = []
    for form in read_cases("secret_forms.txt"):
        before, _, after = (form + "\n").replace("\n", line_ending).partition("{{")
        value = VALUES[after[0]]
        redacted, _ = redact_secrets(before + value + after[3:])
        if value[:10] in redacted or value[-10:] in redacted or find_secrets(redacted):
            leaks.append(redacted)
    assert leaks == []


def test_identifiers_code_and_prose_are_unchanged():
    assert [text for text in read_cases("clean_text.txt") if find_secrets(text)] == []


@pytest.mark.parametrize("value", ["Winter.Garden", "get-out-of-here-7731", "$uperSafe", WEAK])
def test_shell_password_that_resembles_code_or_placeholder_is_redacted(value):
    name = "DB_PASSWORD_PROD"
    assert redact_secrets(f"{name}={value}")[0] == f"{name}=REDACTED-password"


def test_repetition_of_secret_is_redacted():
    redacted, kinds = redact_secrets(f"--password {MIXED}\nI will try {MIXED} again.")
    assert MIXED not in redacted
    assert kinds == ["password", "password"]


def test_encoded_and_binary_data_have_no_secrets():
    data = random.Random(1).randbytes(200_000)
    for text in (data.decode("latin-1"), base64.encodebytes(data).decode()):
        assert find_secrets(text) == []


def test_secret_in_title_or_source_name_reaches_no_path_log_or_property(cli, vault, directory):
    cli("save", "--title", f"The password is {MIXED}", stdin="Rotated today.")
    source = directory.write(f"setup-ghp_{RANDOM[:36]}.md", "Install the agent first.\n")
    cli("ingest", str(source))
    source = directory.write("other.md", "Restart the agent afterwards.\n")
    cli("ingest", str(source), "--title", f"redis-cli -a {MIXED}")
    stored = "".join(f"{path}{content}" for path, content in vault.snapshot().items()).lower()
    assert "restart the agent" in stored
    assert "install the agent" in stored
    assert MIXED.lower() not in stored
    assert RANDOM[:36].lower() not in stored


def test_rename_refuses_name_with_secret(cli, vault):
    vault.write("mine.md", "Text.\n")
    process = cli("rename", "mine", f"the password is {MIXED}", status=1)
    assert "contains a secret (password)" in process.stderr
    assert MIXED not in str(vault.snapshot())

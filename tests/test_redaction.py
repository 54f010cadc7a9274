"""Secret detection. Fake secrets are assembled at run time, so that none is committed."""

import json
import random
import string

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from awiki.core.redaction import find_secrets, redact_secrets

RANDOM = random.Random(1)


def generate_random_text(length, alphabet=string.ascii_letters + string.digits):
    return "".join(RANDOM.choices(alphabet, k=length))


KEYS = [
    ("anthropic-key", "sk-ant-api03-" + generate_random_text(93) + "AA"),
    ("openai-key", "sk-proj-" + generate_random_text(40) + "_" + generate_random_text(60)),
    ("api-key", "sk-" + generate_random_text(48)),
    ("awiki-token", "awiki_" + generate_random_text(48, "0123456789abcdef")),
    ("github-token", "ghp_" + generate_random_text(36)),
    ("github-token", "github_pat_" + generate_random_text(22) + "_" + generate_random_text(59)),
    ("gitlab-token", "glpat-" + generate_random_text(20)),
    (
        "slack-token",
        "xoxb-" + generate_random_text(12, string.digits) + "-" + generate_random_text(24),
    ),
    ("aws-key", "AKIA" + generate_random_text(16, string.ascii_uppercase + "234567")),
    ("google-key", "AIza" + generate_random_text(35)),
    ("stripe-key", "sk_live_" + generate_random_text(24)),
    ("huggingface-token", "hf_" + generate_random_text(34, string.ascii_letters)),
    ("sendgrid-key", "SG." + generate_random_text(22) + "." + generate_random_text(43)),
    (
        "jwt",
        "eyJ"
        + generate_random_text(33)
        + ".eyJ"
        + generate_random_text(70)
        + "."
        + generate_random_text(43),
    ),
]
ASSIGNMENTS = [
    "DB_PASSWORD=§",
    "export PGPASSWORD='§'",
    "password: §",
    "password: § # staging",
    '{"password": "§", "user": "app"}',
    '{\\"db_pass\\": \\"§\\"}',
    'password: str = "§"',
    'config["password"] = "§"',
    "connect(user='app', password='§')",
    "mysql --password=§ -h db",
    "login --password § --verbose",
    "**Password:** §",
    "- **Password**: `§`",
    "Server=db;Pwd=§;Database=app",
    "postgres://app:§@db.internal:5432/app",
    "mysql -u app -p§ ledger",
    "<password>§</password>",
    "redis://:§@cache",
    "curl -s -u app:§ localhost",
]
NON_SECRETS = [
    "commit " + generate_random_text(40, "0123456789abcdef"),
    "render_hash: sha256:" + generate_random_text(16, "0123456789abcdef"),
    "id: 6aff0b92-1328-4e36-9fcc-4d243cdcdfc1",
    "token: <token>",
    "password: ${DB_PASSWORD}",
    "PASSWORD=$DB_PASSWORD",
    "api_key: your-key-here",
    "password = xxx",
    "password: ********",
    "ghp_" + "x" * 36,
    "AKIA" + "IOSFODNN7EXAMPLE",
    "password = get_password()",
    'password = os.environ["DB_PASSWORD"]',
    "password = settings.db_password",
    "connect(password=password, user=user)",
    "connect(password=entered)",
    "def login(password: str) -> None:",
    "password: string;",
    "password = db_password",
    "token = refreshedAccessToken",
    "| Password | Notes |",
    "The password is base64-encoded.",
    "CACHE_KEY=" + generate_random_text(32, "0123456789abcdef"),
    "if password == other:",
    "Password: ask the team lead for it.",
    "The password is stored in the keychain.",
    "Use the --password flag to set it.",
    "The bearer of-bad-news-today arrives.",
    "max_tokens: 4096",
    "key: 0a1b2c3d4e5f6a7b8c9d",
    "PWD=/srv/app2",
    "https://example.org:8080/users/@me",
    "postgres://user:password@localhost/db",
    "ssh://git@example.org:22/repo",
    "sk-learn-is-a-library-for-python",
    "A key file starts with -----BEGIN RSA PRIVATE" + " KEY----- and goes on.",
]
PEM_BODY = [generate_random_text(64), generate_random_text(64), generate_random_text(10) + "=="]
PEM = ["-----BEGIN RSA PRIVATE" + " KEY-----", *PEM_BODY, "-----END RSA PRIVATE" + " KEY-----"]


@pytest.mark.parametrize(("kind", "key"), KEYS, ids=[kind for kind, _ in KEYS])
def test_provider_key_is_redacted_in_any_context(kind, key):
    for template in ["§", "Use §.", "密钥§です", "a\\n§\\n", "TOKEN=§", "?q%3D§&b", '"Bearer §"']:
        expected = template.replace("§", f"REDACTED-{kind}")
        assert redact_secrets(template.replace("§", key)) == (expected, [kind])
        assert find_secrets(expected) == []


@pytest.mark.parametrize("template", ASSIGNMENTS)
@pytest.mark.parametrize("value", ["hunter2", "swordfish", "Tr0ub4dor&3", "p@ss/w0rd!", "aB3(x9!k"])
def test_assignment_has_only_its_password_redacted(template, value):
    expected = template.replace("§", "REDACTED-password")
    assert redact_secrets(template.replace("§", value)) == (expected, ["password"])
    assert find_secrets(expected) == []


@pytest.mark.parametrize(
    "template",
    [
        "aws_secret_access_key = §",
        "X-Api-Key: §",
        "API key: §",
        "| API key | § |",
        "clientSecret: '§'",
        "https://example.org/?access_token=§&page=2",
        "Authorization: Bearer §",
        '"Authorization": "Basic §"',
        "https://hooks.slack.com/services/T01/B02/§",
    ],
)
def test_key_without_known_format_is_detected_by_context(template):
    for value in (generate_random_text(40), generate_random_text(32, "0123456789abcdef")):
        text = template.replace("§", value)
        assert [text[secret.start : secret.end] for secret in find_secrets(text)] == [value]
        assert find_secrets(redact_secrets(text)[0]) == []


@pytest.mark.parametrize(
    "template", ["export DB_PASSWORD=§\nA=1", "  password: §\r\n", "7\tPGPASSWORD=§"]
)
@pytest.mark.parametrize(
    "value",
    ["<Ik7`KO.w1gF", "1`8BaM`/5q%+`Th", "t}7\\PbCv?J'Q3h", "%sv$C2jV4^Gp", "{a3}HxK&v7_/O*"],
)
def test_generated_password_with_any_symbol_is_redacted_to_end_of_line(template, value):
    assert redact_secrets(template.replace("§", value))[0] == template.replace(
        "§", "REDACTED-password"
    )


def test_url_password_starting_with_digit_is_redacted():
    assert (
        redact_secrets("redis://app:9#" + "P8RwlSzBr@cache")[0]
        == "redis://app:REDACTED-password@cache"
    )


@pytest.mark.parametrize("text", NON_SECRETS)
def test_hashes_placeholders_code_and_prose_are_not_redacted(text):
    assert redact_secrets(text) == (text, [])


@pytest.mark.parametrize(
    ("text", "load"),
    [
        ("key: |\n  " + "\n  ".join(PEM) + "\nafter: kept\n", yaml.safe_load),
        ("key: |\r\n  " + "\r\n  ".join(PEM[:3]) + "\r\nafter: kept\r\n", yaml.safe_load),
        (json.dumps({"private_key": "\n".join(PEM) + "\n", "after": "kept"}), json.loads),
        (json.dumps({"key": PEM, "after": "kept"}, indent=2), json.loads),
    ],
    ids=["yaml", "truncated", "escaped", "list of lines"],
)
def test_private_key_is_redacted_and_document_still_parses(text, load):
    redacted, kinds = redact_secrets(text)
    assert kinds == ["private-key"]
    assert not any(line in redacted for line in PEM_BODY)
    assert redacted.count("\n") == text.count("\n")
    assert load(redacted)["after"] == "kept"


def test_secret_in_keep_argument_is_not_redacted():
    existing_key, new_key = KEYS[0][1], dict(KEYS)["github-token"]
    assert redact_secrets(f"{existing_key} {new_key}", keep=f"Mine: {existing_key}") == (
        f"{existing_key} REDACTED-github-token",
        ["github-token"],
    )


FRAGMENTS = [
    "password",
    "token",
    "=",
    ": ",
    '"',
    "'",
    "\n",
    " ",
    "a://b:",
    "@",
    "hunter2",
    "\\",
    "é",
]


@given(st.lists(st.sampled_from([*FRAGMENTS, KEYS[3][1], *PEM])).map("".join))
def test_redaction_preserves_line_count_and_is_idempotent(text):
    redacted, _ = redact_secrets(text)
    assert redacted.count("\n") == text.count("\n")
    assert redact_secrets(redacted) == (redacted, [])

"""Finds private keys, and API keys whose prefix identifies their provider."""

import re
from collections.abc import Iterator

from awiki.core.secret_detection import Span, get_escape_length

# Each entry is the kind of key, its prefixes, and a pattern for the text after the prefix.
_KEY_FORMATS = (
    ("anthropic-key", ("sk-ant-",), r"[\w-]{20,}"),
    ("openai-key", ("sk-proj-", "sk-svcacct-", "sk-admin-"), r"[\w-]{20,}"),
    ("openrouter-key", ("sk-or-v1-",), r"\w{32,}"),
    ("api-key", ("sk-",), r"[^\W_]{20}[\w-]*"),
    ("stripe-key", ("sk_live_", "sk_test_", "rk_live_", "rk_test_"), r"[^\W_]{16,}"),
    ("webhook-secret", ("whsec_",), r"[\w+/]{24,}=*"),
    ("github-token", ("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), r"[^\W_]{20,}"),
    ("github-token", ("github_pat_",), r"\w{30,}"),
    ("gitlab-token", ("glpat-", "gldt-", "glrt-", "glptt-"), r"[\w-]{20,}(?:\.\w\w\.\w{9})?"),
    (
        "slack-token",
        ("xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xoxe-", "xoxc-", "xapp-"),
        r"\d[\w-]{14,}",
    ),
    ("aws-key", ("AKIA", "ASIA"), r"[A-Z0-9]{16}(?![^\W_])"),
    ("google-key", ("AIza",), r"[\w-]{30,}"),
    ("google-secret", ("GOCSPX-",), r"[\w-]{24,}"),
    ("google-token", ("ya29.",), r"(?:\w\.)?[\w-]{20,}"),
    ("huggingface-token", ("hf_",), r"[^\W_]{30,}"),
    ("groq-key", ("gsk_",), r"[^\W_]{40,}"),
    ("xai-key", ("xai-",), r"[^\W_]{40,}"),
    ("perplexity-key", ("pplx-",), r"[^\W_]{40,}"),
    ("replicate-token", ("r8_",), r"[^\W_]{35,}"),
    ("npm-token", ("npm_",), r"[^\W_]{36,}"),
    ("pypi-token", ("pypi-Ag",), r"[\w-]{40,}"),
    ("docker-token", ("dckr_pat_",), r"[\w-]{24,}"),
    ("sendgrid-key", ("SG.",), r"[\w-]{20,24}\.[\w-]{39,}"),
    ("twilio-key", ("SK",), r"[0-9a-f]{32}\b"),
    ("shopify-token", ("shpat_", "shpca_", "shppa_", "shpss_"), r"[0-9a-fA-F]{32}"),
    ("digitalocean-token", ("dop_v1_", "doo_v1_", "dor_v1_"), r"[0-9a-f]{64}"),
    ("databricks-token", ("dapi",), r"[0-9a-f]{32}"),
    ("supabase-key", ("sbp_", "sb_secret_"), r"[\w-]{30,}"),
    ("linear-key", ("lin_api_",), r"[^\W_]{32,}"),
    ("notion-token", ("ntn_", "secret_"), r"[^\W_]{40,}"),
    ("atlassian-token", ("ATATT3",), r"[\w=-]{40,}"),
    ("sentry-token", ("sntrys_", "sntryu_"), r"[\w+/=]{40,}"),
    ("grafana-token", ("glsa_", "glc_"), r"[\w+/=]{32,}"),
    ("vault-token", ("hvs.", "hvb."), r"[\w-]{24,}"),
    ("tailscale-key", ("tskey-",), r"[a-z]+-[^\W_]+-[^\W_]{20,}"),
    ("doppler-token", ("dp.st.", "dp.pt.", "dp.sa.", "dp.ct."), r"[\w.-]{40,}"),
    ("postman-key", ("PMAK-",), r"[0-9a-f]{24}-[0-9a-f]{34}"),
    ("new-relic-key", ("NRAK-", "NRII-"), r"[\w-]{27,}"),
    ("square-token", ("sq0atp-", "sq0csp-"), r"[\w-]{22,}"),
    ("meta-token", ("EAA",), r"[^\W_]{80,400}(?![\w+/=])"),
    ("mapbox-token", ("sk.eyJ",), r"[\w-]{20,}\.[\w-]{20,}"),
    ("google-token", ("1//0",), r"[\w-]{40,}"),
    ("fly-token", ("fm2_", "fo1_"), r"[\w+/=-]{40,}"),
    ("figma-token", ("figd_",), r"[\w-]{38,}"),
    ("planetscale-token", ("pscale_pw_", "pscale_tkn_"), r"[\w-]{32,}"),
    ("pulumi-token", ("pul-",), r"[0-9a-f]{40}"),
    ("rubygems-key", ("rubygems_",), r"[0-9a-f]{48}"),
    ("sonar-token", ("sqp_", "squ_", "sqa_"), r"[0-9a-f]{40}"),
    ("brevo-key", ("xkeysib-",), r"[0-9a-f]{64}-\w{16}"),
    ("terraform-token", ("atlasv1.",), r"[\w-]{60,}"),
    ("aiven-password", ("AVNS_",), r"[\w-]{16,}"),
    ("wallet-key", ("xprv", "yprv", "zprv"), r"[^\W_]{107}"),
    ("awiki-token", ("awiki_",), r"[0-9a-f]{48}"),
    ("age-key", ("AGE-SECRET-KEY-1",), r"[A-Z0-9]{58}"),
    ("telegram-token", ("AA",), r"(?<=\d{8}:AA)[\w-]{32,}"),
    ("jwt", ("eyJ",), r"(?<![_-]eyJ)[\w-]{10,}+\.[\w-]{3,}+\.[\w-]{8,}+(?:\.[\w-]{8,}+){0,2}"),
)
_PREFIXES = tuple(prefix for _, prefixes, _ in _KEY_FORMATS for prefix in prefixes)
_PREFIX_BIGRAMS = {prefix[:2] for prefix in _PREFIXES}
_MAX_KEY_LENGTH = 16_000
_SEPARATORS = str.maketrans("./_-+", "     ")

# What may separate the lines of a PEM block that is embedded in YAML, JSON or source code.
_PEM_GAP = r"""(?:[\s>"',#]|\\++[nr]|(?<=["'][ ])\+)"""
_PRIVATE_KEY = (
    r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    rf"(?:{_PEM_GAP}*+(?:Proc-Type|DEK-Info|Version|Comment): [^\r\n\\]{{0,100}}+)*+"
    rf"(?:{_PEM_GAP}*+(?:[A-Za-z0-9+/=]|\\/){{16,}}+)++"
    rf"(?:(?:{_PEM_GAP}*+[A-Za-z0-9+/=.]++){{0,3}}"
    rf"{_PEM_GAP}*+-----END [A-Z0-9 ]{{0,40}}-----)?"
)


def find_private_keys(text: str, offsets: list[int]) -> Iterator[Span]:
    """Find the PEM blocks of private keys that start at `offsets`."""
    for offset in offsets:
        match = re.compile(_PRIVATE_KEY, re.ASCII).match(text, offset)
        if match and "xxxxxxxx" not in match[0].lower():
            yield "private-key", *match.span()


def find_provider_keys(text: str, runs: list[tuple[int, int]]) -> Iterator[Span]:
    """Find the keys that start a segment of one of `runs`, as in a file name or a URL's path."""
    matched_end = 0
    for offset, end in runs:
        offset += get_escape_length(text, offset)
        for segment in text[offset:end].translate(_SEPARATORS).split(" "):
            start, offset = offset, offset + len(segment) + 1
            if text[start : start + 2] not in _PREFIX_BIGRAMS or start < matched_end:
                continue
            if text.startswith(_PREFIXES, start) and (key_match := _match_key(text, start)):
                kind, suffix_match = key_match
                matched_end = suffix_match.end()
                if _is_real_key(suffix_match[0]):
                    yield kind, start, matched_end


def _match_key(text: str, start: int) -> tuple[str, re.Match[str]] | None:
    """Return the kind of the key at `start` and the match of the text after its prefix, or None."""
    for kind, prefixes, pattern in _KEY_FORMATS:
        for prefix in prefixes:
            if text.startswith(prefix, start) and (
                match := re.compile(pattern, re.ASCII).match(
                    text, start + len(prefix), start + _MAX_KEY_LENGTH
                )
            ):
                return kind, match
    return None


def _is_real_key(suffix: str) -> bool:
    """Return whether `suffix`, the text after a key's prefix, is not a placeholder or a phrase."""
    from awiki.core.secret_detection import values

    is_phrase = (
        suffix.islower() and not suffix.isalnum() and not values.is_token(suffix, quoted=True)
    )
    return not (is_phrase or values.is_placeholder(suffix))

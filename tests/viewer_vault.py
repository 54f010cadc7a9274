"""A vault that has something for every screen of the viewer, with the repository that it cites."""

import json
import re
import subprocess
from pathlib import Path

from awiki import Wiki
from awiki.curation import proposals
from awiki.curation.revisions import Revision, Section
from awiki.markdown.note import Note
from awiki.vault.transaction import Transaction

# This word occurs only in private text.
SECRET_WORD = "zanzibar"
RETRY_PAGE = "research/retry-webhooks-with-jitter.md"
POOL_PAGE = "research/cap-the-postgres-pool-at-20.md"
DRAFT_PAGE = "research/invoice-pdf-fonts.md"
POOL_PROMPT = "why is the postgres connection pool capped, and does pgbouncer change that?"

_PAGES = {
    "Cap the Postgres pool at 20": (
        "decision",
        "Each worker opens at most 20 Postgres connections. A larger connection pool exhausted "
        "`max_connections` during deploys, when old and new workers overlap. PgBouncer is not an "
        "option, because we use advisory locks.\n\nSee [[retry-webhooks-with-jitter]].",
    ),
    "Migrations lock the invoices table": (
        "gotcha",
        "Adding an index to `invoices` blocks writes for minutes. Create it `CONCURRENTLY`, in a "
        "migration of its own. This also starves the pool: [[cap-the-postgres-pool-at-20]].",
    ),
    "Replay a failed payout": (
        "how-to",
        "1. Find the payout's id in the dead letter queue.\n2. Run `make replay ID=...`.\n\n"
        "A replay is safe because of [[retry-webhooks-with-jitter|the idempotency key]].",
    ),
    "Store money as integer cents": ("rule", "Never use a float for an amount of money."),
}
_RETRY_TEXT = """\
A webhook that fails is retried **five times**, with exponential backoff and full jitter. #webhooks

> [!warning] Send the same idempotency key
> Without it, a retry after a timeout charges the customer twice.

## Schedule

| Attempt | Longest delay |
|---|--:|
| 1 | 2 s |
| 5 | 32 s |

```python
def compute_delay(attempt: int) -> float:
    return random.uniform(0, 2**attempt)  # full jitter
```

## Open work

- [x] Log each attempt
- [ ] Alert when [[replay-a-failed-payout|a replay]] is needed
"""


def add_proposal(wiki, path, heading, text):
    vault = wiki.vault
    revision = Revision.from_dict(
        {"sections": [Section(heading, text)], "sources": [], "related": [], "base": ""}
    )
    with Transaction(vault, "curate") as transaction:
        proposals.store_proposal(transaction, Note(path, transaction.read_text(path)), revision)


def send_hook_event(cli, repository, session_id, name="UserPromptSubmit", **fields):
    """Run the hook as Claude Code does, and return its text."""
    event = {"hook_event_name": name, "session_id": session_id, "cwd": str(repository), **fields}
    options = "--agent", "claude", "--output-format", "plain"
    return cli("context", *options, stdin=json.dumps(event)).stdout


def fill_vault(vault_root: Path, repository: Path) -> Wiki:
    """Create `repository`, and save its pages in the initialized vault `vault_root`."""
    repository.mkdir(parents=True)
    subprocess.run(["git", "init", "-q", repository], check=True)
    (repository / "retry.py").write_text("MAX_ATTEMPTS = 5\n")
    (repository / "tax.py").write_text("ROUNDING = 'half up'\n")
    wiki = Wiki(vault_root, cwd=str(repository))

    def save_page(title, page_type, text, **options):
        return wiki.save(text, title=title, type=page_type, topic="research", **options)

    save_page("Round tax per invoice line", "decision", "Tax rounds half up.", code="tax.py:1")
    (repository / "tax.py").write_text("ROUNDING = 'half even'\n")
    older = save_page("Session timeout is 30 minutes", "note", "The session timeout is 30 minutes.")
    older_file = vault_root / older.path
    older_file.write_text(re.sub(r"\d{4}-\d\d-\d\d", "2026-03-02", older_file.read_text()))
    save_page("Session timeout is 15 minutes", "note", "The session timeout is 15 minutes.")
    save_page("Invoice PDF fonts", "gotcha", "---\nstatus: draft\n---\nEmbed Noto for CJK names.")
    for title, (page_type, text) in _PAGES.items():
        save_page(title, page_type, text, commands="make migrate" if page_type == "gotcha" else ())
    save_page("Retry webhooks with jitter", "decision", _RETRY_TEXT, code="retry.py:1")
    wiki.save("Cron resends nothing.", page=RETRY_PAGE, append=True)
    save_page("Move refunds to the ledger", "handoff", "## Next steps\n\nBackfill March.")
    add_proposal(wiki, POOL_PAGE, "Measurements", "At 20 connections the p99 wait is 4 ms.")
    (vault_root / f"research/{SECRET_WORD}.md").write_text(
        f"---\nprivate: true\nproject: {repository.name}\ntype: {SECRET_WORD}\nstatus: draft\n"
        f"tags: [{SECRET_WORD}]\n---\nWebhooks in {SECRET_WORD}: [[retry-webhooks-with-jitter]]\n"
    )
    return wiki

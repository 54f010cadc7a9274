"""The note in the vault that lists the findings of the last scheduled lint."""

from collections import Counter
from collections.abc import Iterator

from awiki.core import templates
from awiki.index import catalog, database, entries
from awiki.maintenance.lint.finding import SEVERITIES, Finding
from awiki.markdown import escape, names
from awiki.pages import placement
from awiki.vault import layout, log_paths
from awiki.vault.transaction import Transaction
from awiki.vault.vault import Vault

_REPORT_NAME = "Lint report"
_REPORT_TYPE = "lint-report"
_MAX_FINDINGS_PER_CODE = 20
_MAX_TARGET_CHARS = 200


def _resolve_report_path(vault: Vault) -> str:
    """Return the path of the existing report, even if the user moved it, or else an unused path."""
    default_path = vault.get_managed_path(f"{_REPORT_NAME}.md")
    # Read from disk, because the index has no properties of a note in a private directory.
    if entries.load_note(vault.root, default_path)[0].get_property_text("type") == _REPORT_TYPE:
        return default_path
    page_filter = (
        catalog.PageFilter()
        .require_labels(None, None, _REPORT_TYPE)
        .require_values("kind", [layout.GENERATED, layout.EXCLUDED])
    )
    paths = [
        page.path
        for page in database.query_index(vault, lambda db: catalog.list_pages(db, page_filter))
    ]
    # The shortest name is the original; a sync service's conflict copies have longer ones.
    moved_path = min(paths, key=lambda path: len(names.get_stem(path)), default="")
    return moved_path or placement.PathAllocator(vault).allocate_path(
        vault.managed_directory, _REPORT_NAME
    ).lstrip("/")


def write_lint_report(vault: Vault, findings: list[Finding]) -> None:
    """Write `findings` to the report note of `vault`, omitting the paths of private notes.

    The note contains no date, so it changes only when the findings do.
    """
    counts = Counter(finding.severity for finding in findings)
    summary = ", ".join(f"{severity} ({counts[severity]})" for severity in SEVERITIES)
    text = templates.render_template(
        "vault/lint-report.md",
        summary=f"Findings by severity: {summary}." if findings else "Nothing is wrong.",
        findings="".join(f"{line}\n" for line in _render_sections(findings)),
    )
    with Transaction(vault, "lint report", background=True) as transaction:
        transaction.write_file(_resolve_report_path(vault), text.rstrip() + "\n")


def _render_sections(findings: list[Finding]) -> Iterator[str]:
    """Yield one section per lint code. Findings in private notes are only counted."""
    findings_by_code: dict[str, list[Finding]] = {}
    for finding in findings:
        findings_by_code.setdefault(finding.code, []).append(finding)
    for code, group in findings_by_code.items():
        public = [finding for finding in group if finding.path != log_paths.PRIVATE_PLACEHOLDER]
        listed = public[:_MAX_FINDINGS_PER_CODE]
        yield from (f"## {code} ({len(group)})", "")
        for finding in listed:
            target = finding.target and " " + escape.format_code_span(
                finding.target[:_MAX_TARGET_CHARS]
            )
            location = escape.format_code_span(f"{finding.path}:{finding.line}")
            yield f"- {location}{target}: {escape.escape_inline_text(finding.message)}"
        if omitted_count := len(group) - len(listed):
            yield f"- {omitted_count} not shown; run `awiki lint --only {code} --json`"
        yield ""

"""The `lint` operation: selecting the rules, running them and applying their fixes."""

import os
from collections.abc import Iterable
from functools import cache
from operator import attrgetter
from typing import Any

from awiki.core import parallel, platform, redaction
from awiki.core.errors import AwikiError, ForbiddenError, FormatError, NotFoundError, UsageError
from awiki.core.record import Record
from awiki.index import lookup, visibility
from awiki.maintenance.lint import report_cache
from awiki.maintenance.lint.context import LintContext
from awiki.maintenance.lint.finding import SEVERITIES, Finding, NoteFixer
from awiki.maintenance.lint.rules import RULES
from awiki.markdown import frontmatter
from awiki.markdown.note import Note
from awiki.pages import index_page, merge_base
from awiki.vault import log_paths, settings_validation
from awiki.vault.scan_scope import ScanScope
from awiki.vault.transaction import Transaction, retry_on_conflict
from awiki.vault.vault import Vault


def apply_fixes(
    context: LintContext, findings: list[Finding], *, should_refresh_index: bool, dry_run: bool
) -> tuple[list[Finding], Transaction]:
    """Fix the fixable `findings`, and return those that were fixed, with the transaction.

    `should_refresh_index` also regenerates index.md, which fixes the INDEX findings.
    """
    codes = {finding.code for finding in findings}
    fixers = {
        code: rule.create_fixer(context)
        for code, rule in RULES.items()
        if rule.create_fixer and code in codes
    }
    fixers_by_path: dict[str, dict[str, NoteFixer]] = {}
    for finding in findings:
        if finding.code in fixers:
            fixers_by_path.setdefault(finding.path, {})[finding.code] = fixers[finding.code]
    index_path = index_page.get_index_page_path(context.vault)
    with Transaction(context.vault, "lint --fix", dry_run=dry_run, redact=False) as transaction:
        for path, note_fixers in fixers_by_path.items():
            try:
                _fix_note(transaction, path, list(note_fixers.values()))
            except ForbiddenError, FormatError, NotFoundError:
                # The note cannot be rewritten, so its findings stay in the report.
                continue
        if should_refresh_index:
            index_page.refresh_index_page(transaction)
        changed_paths = set(transaction.changed_paths)
        for path in (*fixers_by_path, index_path):
            if path in changed_paths:
                transaction.append_log(path if context.can_read(path) else "a private note")
    fixed_findings = [
        finding
        for finding in findings
        if (index_path if finding.code == "INDEX" else finding.path) in changed_paths
    ]
    return fixed_findings, transaction


def _fix_note(transaction: Transaction, path: str, fixers: list[NoteFixer]) -> None:
    """Apply `fixers` to the note at `path`.

    An unedited rendered page gets a new `render_hash`, so that the fix is not reported as DRIFT.
    """
    original_note = fixed_note = Note(path, transaction.read_text(path))
    for fixer in fixers:
        fixed_note = Note(path, fixer(fixed_note))
    text = fixed_note.text
    if merge_base.is_unedited_render(original_note) and fixed_note.body != original_note.body:
        text = frontmatter.update_properties(text, {"render_hash": fixed_note.render_hash})
        merge_base.preserve_merge_base(transaction, original_note)
    transaction.write_file(path, text)


# With more notes than this, the slow rules run in a forked process.
_FORK_THRESHOLD_NOTES = 1000
_get_field_values = attrgetter(*Finding._fields)


class LintReport(Record):
    """`findings` are the remaining problems, most severe first. `notes` counts the checked notes.

    `fixed` are the findings that were fixed and `changed` the files written, or in a dry run those
    that would be. `id` identifies the fix for undo, or is "".
    """

    findings: list[Finding]
    fixed: list[Finding]
    notes: int
    id: str
    changed: list[str]

    path_fields = ("changed",)


def lint_vault(
    vault: Vault,
    paths: Iterable[str] = (),
    *,
    only: Iterable[str] = (),
    fix: bool = False,
    dry_run: bool = False,
    refetch: bool = False,
) -> LintReport:
    """Check the files, directories or pages in `paths`, or the whole vault if there are none.

    `only` selects the codes to report, including ones that wiki.yaml disables. `fix` applies the
    unambiguous fixes, and `dry_run` previews them. Only `refetch` uses the network. A private
    note is named in the report only if it is itself one of `paths`.
    """
    codes = _select_codes(vault, _to_list(only), refetch)
    with ScanScope(vault):
        scope = [_resolve_scope_path(vault, path) for path in _to_list(paths)]
        slot = report_cache.open_report_slot(vault, scope, codes, is_fixing=fix or dry_run)
        if slot and slot.value:
            rows, note_count = slot.value
            return LintReport([Finding(*row) for row in rows], [], note_count, "", [])
        report, context = _lint_scope(vault, scope, codes, fix=fix, dry_run=dry_run)
        if slot and not (report.changed or report_cache.has_expiry_time(context)):
            slot.store_value((list(map(_get_field_values, report.findings)), report.notes))
        return report


def _lint_scope(
    vault: Vault, scope: list[str], codes: list[str], *, fix: bool, dry_run: bool
) -> tuple[LintReport, LintContext]:
    context = LintContext(vault, scope)
    fixed_findings: list[Finding] = []
    changed_paths: list[str] = []
    transaction_id = ""
    findings: list[Finding] | None = None
    if fix or dry_run:
        fixable_codes = [code for code in codes if RULES[code].create_fixer or code == "INDEX"]
        fixable = [finding for finding in _run_rules(context, fixable_codes) if finding.fixable]
        has_unlisted_page = any(finding.code == "INDEX" for finding in fixable)
        should_refresh_index = "INDEX" in codes and (not scope or has_unlisted_page)
        if _is_only_index_affected(context, fixable):
            findings = _run_rules(context, codes)
        fixed_findings, transaction = retry_on_conflict(
            lambda: apply_fixes(
                context, fixable, should_refresh_index=should_refresh_index, dry_run=dry_run
            )
        )
        changed_paths, transaction_id = transaction.changed_paths, transaction.id
        if transaction_id and findings is not None:
            findings = [finding for finding in findings if finding.code != "INDEX"]
        elif transaction_id:
            context = LintContext(vault, scope)
    note_count = sum(path in context.pages for path in context.checked_paths)
    if findings is None:
        findings = _run_rules(context, codes)

    @cache
    def mask_path(path: str) -> str:
        return path if path in scope or context.can_read(path) else log_paths.PRIVATE_PLACEHOLDER

    def mask_findings(findings: list[Finding]) -> list[Finding]:
        return [
            finding
            if (path := mask_path(finding.path)) == finding.path
            else finding.copy_with(path=path)
            for finding in findings
        ]

    return LintReport(
        mask_findings(findings),
        mask_findings(fixed_findings),
        note_count,
        transaction_id,
        list(map(mask_path, changed_paths)),
    ), context


def _is_only_index_affected(context: LintContext, fixable: list[Finding]) -> bool:
    """Return whether fixing `fixable` can change no finding other than those of the rule INDEX.

    No rule checks index.md itself, but a note may link to it, or to one of its headings.
    """
    index_path = index_page.get_index_page_path(context.vault)
    return (
        all(finding.code == "INDEX" for finding in fixable)
        and index_path in context.pages
        and not any(
            edge[0] == index_path != source
            for source, edges in context.links.anchor_edges.items()
            for edge in edges
        )
    )


def _to_list(values: Iterable[str]) -> list[str]:
    return [values] if isinstance(values, str) else list(values)


def _select_codes(vault: Vault, only: list[str], refetch: bool) -> list[str]:
    """Return the codes of the rules to run, in the order of RULES.

    Any invalid `lint` setting raises FormatError, because a typo in `lint.ignore_folders` could
    let `--fix` edit a directory that the user meant to exclude.
    """
    for problem in settings_validation.validate_vault_settings(vault):
        if problem.key.partition(".")[0] == "lint":
            raise FormatError(f"{vault.settings_file}:{problem.line}: {problem.message}")
    if (max_lines := vault.get_setting("lint.page_max_lines")) < 1:
        raise FormatError(
            f"{vault.settings_file}: lint.page_max_lines must be at least 1, not {max_lines}"
        )
    disabled = [code.upper() for code in vault.get_setting("lint.disable")]
    requested = [code.upper() for code in only]
    for code in (*requested, *disabled):
        if code not in RULES:
            message = f"there is no code {code}; the codes are {', '.join(RULES)}"
            if code in requested:
                raise UsageError(message)
            raise FormatError(f"{vault.settings_file}: lint.disable: {message}")
        if code in requested and RULES[code].uses_network and not refetch:
            raise UsageError(f"{code} fetches every web source again, so it needs --refetch")
    codes = (code for code in RULES if (code in requested if requested else code not in disabled))
    return [code for code in codes if refetch or not RULES[code].uses_network]


def _resolve_scope_path(vault: Vault, path: str) -> str:
    """Return the vault-relative path of the file or directory that the argument `path` names.

    `path` is tried relative to the working directory, then to the vault root, then as a page name.
    """
    for base_directory in (os.getcwd(), vault.root):
        real_path = os.path.realpath(os.path.join(base_directory, os.path.expanduser(path)))
        is_inside = os.path.join(real_path, "").startswith(os.path.join(vault.root, ""))
        if is_inside and os.path.exists(real_path):
            relative_path = platform.to_slashes(os.path.relpath(real_path, vault.root))
            # For a client, a private file or directory is indistinguishable from a missing one.
            probe_path = f"{relative_path}/_" if os.path.isdir(real_path) else relative_path
            if not vault.policy.is_remote or visibility.can_read(
                vault, probe_path.removeprefix("./")
            ):
                return relative_path
    if os.path.isabs(path) and os.path.exists(path):
        raise AwikiError(f"{path} is outside the vault; to check another one, use --vault")
    return lookup.find_path(vault, path)


def _run_rules(context: LintContext, codes: list[str]) -> list[Finding]:
    """Return the sanitized findings of the rules `codes`, by severity, code, path and line."""

    def run_serialized(code: str) -> tuple[str, list[tuple[Any, ...]]]:
        return code, list(map(_get_field_values, RULES[code].check(context)))

    slow_codes = [code for code in codes if RULES[code].is_slow]
    # This also loads the note facts before the fork, so that both processes share them.
    should_fork = bool(slow_codes) and len(context.note_facts) > _FORK_THRESHOLD_NOTES
    with parallel.ParallelMap(run_serialized, slow_codes, fork=should_fork) as slow_results:
        findings_by_code = {
            code: list(RULES[code].check(context)) for code in codes if code not in slow_codes
        }
        for code, records in slow_results:
            findings_by_code[code] = [Finding(*fields) for fields in records]
    findings = []
    for code in codes:
        ordered = sorted(findings_by_code[code], key=attrgetter("path", "line"))
        findings += _sanitize_findings(context, ordered)
    return sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity))


def _sanitize_findings(context: LintContext, findings: list[Finding]) -> list[Finding]:
    """Return `findings` with secrets redacted, and without any text from a private note."""
    texts = {text for finding in findings for text in (finding.target, finding.message)}
    if redaction.find_secrets("\n".join(texts)):
        redacted = {text: redaction.redact_secrets(text)[0] for text in texts}
        findings = [
            finding.copy_with(target=redacted[finding.target], message=redacted[finding.message])
            for finding in findings
        ]
    return [
        finding.copy_with(
            target="",
            message=f"{RULES[finding.code].description}; `awiki lint PATH` checks one private note",
        )
        if not context.can_read(finding.path)
        else finding
        for finding in findings
    ]

"""The `doctor` operation, which runs every check and optionally applies the safe fixes."""

from collections.abc import Callable, Iterable
from functools import partial

from awiki.core.errors import AwikiError, FormatError
from awiki.core.record import Record
from awiki.git import config
from awiki.index.model_import import DownloadError
from awiki.maintenance.doctor import host_checks, machine_checks, model_checks, vault_checks
from awiki.maintenance.doctor.result import ERROR, WARNING, CheckResult
from awiki.vault import loader
from awiki.vault.vault import Vault

FIXED = "fixed"
type _CheckFunction = Callable[[], Iterable[CheckResult]]

# The keys are the public check names. The three tables run in this order: the hook would time out
# while building an index, so the vault's checks build it first.
_MACHINE_CHECKS: dict[str, _CheckFunction] = {
    "python": machine_checks.check_python,
    "config": machine_checks.check_config,
    "folders": machine_checks.check_directories,
}
_VAULT_CHECKS: dict[str, Callable[[Vault], Iterable[CheckResult]]] = {
    "vault": vault_checks.check_structure,
    "settings": vault_checks.check_settings,
    "index": vault_checks.check_index,
    "embeddings": model_checks.check_embedding_models,
    "conversations": vault_checks.check_conversations,
    "git": vault_checks.check_git,
    "model": vault_checks.check_model,
    "jobs": vault_checks.check_jobs,
}
_INTEGRATION_CHECKS: dict[str, _CheckFunction] = {
    "hooks": host_checks.check_hooks,
    "skills": host_checks.check_skills,
    "hook errors": machine_checks.check_error_log,
    "schedule": machine_checks.check_schedule,
}


class CheckReport(Record):
    """One result of the check `name`.

    `status` is ok, warning, error or fixed. `fixable` is true if `doctor --fix` applies `remedy`.
    """

    name: str
    status: str
    message: str
    remedy: str
    fixable: bool


def run_doctor(vault: Vault, *, fix: bool = False, dry_run: bool = False) -> list[CheckReport]:
    """Check `vault`, this machine and its agents.

    `fix` applies the safe fixes, none of which changes a page. `dry_run` overrides `fix`.
    """
    return run_checks(vault.root, fix=fix and not dry_run)


def run_checks(name_or_path: str | None, *, fix: bool) -> list[CheckReport]:
    """Run every check on the vault `name_or_path`, and apply the safe fixes if `fix` is set.

    If the vault is unconfigured, missing or has invalid settings, that error replaces its checks.
    """
    bound_checks: dict[str, _CheckFunction]
    try:
        vault = loader.open_vault(name_or_path, commit_hook=config.commit_writes)
        bound_checks = {name: partial(check, vault) for name, check in _VAULT_CHECKS.items()}
    except (AwikiError, OSError) as error:
        failure = _convert_error(error)
        bound_checks = {"vault": lambda: [failure]}
    unique_reports: dict[str, CheckReport] = {}
    for name, check in (_MACHINE_CHECKS | bound_checks | _INTEGRATION_CHECKS).items():
        for report in _run_check(name, check, fix):
            # One invalid file fails several checks with the same message, which is reported once.
            unique_reports.setdefault(report.message if report.remedy else repr(report), report)
    return list(unique_reports.values())


def _convert_error(error: AwikiError | OSError) -> CheckResult:
    """Return `error` as a result whose remedy is the error's hint, or else a generic one."""
    message, hint = (
        (error.message, error.hint) if isinstance(error, AwikiError) else (str(error), "")
    )
    if isinstance(error, DownloadError):
        return CheckResult(WARNING, message, hint)
    if isinstance(error, FormatError):
        return CheckResult(ERROR, message, hint or "correct the file")
    return CheckResult(ERROR, message, hint or "fix the cause, then run `awiki doctor` again")


def _collect_results(check: _CheckFunction) -> list[CheckResult]:
    """Return what `check` yields, followed by an error result if it raises."""
    results = []
    try:
        for result in check():
            results.append(result)
    except (AwikiError, OSError) as error:
        results.append(_convert_error(error))
    return results


def _run_check(name: str, check: _CheckFunction, fix: bool) -> list[CheckReport]:
    """Run `check`. With `fix`, a problem is reported as fixed only if a second run omits it."""
    results = _collect_results(check)
    fixes = [(result.message, result.apply_fix) for result in results if fix and result.apply_fix]
    fix_errors = []
    for _, apply_fix in fixes:
        try:
            apply_fix()
        except (AwikiError, OSError) as error:
            fix_errors.append(_convert_error(error))
    if fixes:
        results = _collect_results(check) + fix_errors
    remaining = {result.message for result in results}
    reports = [
        CheckReport(name, FIXED, message, "", True)
        for message, _ in fixes
        if message not in remaining
    ]
    return reports + [
        CheckReport(name, result.status, result.message, result.remedy, bool(result.apply_fix))
        for result in results
    ]

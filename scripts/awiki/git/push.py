"""The push operation: sends commits to each store's remote, and search traces to an S3 bucket."""

import json
import os
import re
from collections.abc import Sequence

from awiki.core import dates, files, process
from awiki.core.errors import AwikiError, ConflictError
from awiki.core.record import Record
from awiki.git import commits, config, leak_scan, pull, remotes, stores, withdrawals
from awiki.git.leak_scan import BlockedFile
from awiki.git.repository import mask_credentials
from awiki.git.stores import Store
from awiki.markdown import names
from awiki.search import trace_log
from awiki.vault.transaction import Transaction
from awiki.vault.vault import Vault

TRACES = "traces"


class PushResult(Record):
    """`sent` counts commits or traces. It is 0 if there is a `problem`, which `held` may detail."""

    store: str
    remote: str = ""
    sent: int = 0
    held: tuple[BlockedFile, ...] = ()
    problem: str = ""


def push_stores(
    vault: Vault, url: str = "", store: str = "", *, squash: bool = False, allow: Sequence[str] = ()
) -> list[PushResult]:
    """Commit external edits and push `store`, or every store that has a remote, and the traces.

    `url` becomes the remote of `store`, which then defaults to the pages. `squash` replaces the
    unpushed commits with one commit of the current files. `allow` lists the paths that are exempt
    from the secret scan.
    """
    store_names = remotes.select_stores(vault, store, url)
    bucket = "" if store or url else vault.get_setting("traces.bucket")
    if not (store_names or bucket):
        config.require_enabled(vault)
        raise remotes.create_no_remote_error(Store(vault), "push")
    results = remotes.map_stores(
        vault, store_names, lambda target: _push_store(target, url, squash, allow), PushResult
    )
    if bucket:
        try:
            results.append(PushResult(TRACES, bucket, upload_traces(vault, bucket)))
        except AwikiError as error:
            results.append(PushResult(TRACES, problem=str(error)))
    return results


def _push_store(store: Store, url: str, squash: bool, allowed_paths: Sequence[str]) -> PushResult:
    git = store.git
    if store.name != stores.SKILLS:
        config.require_enabled(store.vault)
    if url := url and remotes.normalize_url(url):
        store.create_repository()
    remote = remotes.fetch_remote(store, url)
    if git.count_commits(remote.commit, excluding=git.resolve_commit()):
        pull_command = store.format_command("pull")
        raise ConflictError(f"the remote has newer commits; run {pull_command}, then push")
    pull.refresh_index_page(store)
    with Transaction(store.vault, "push"):
        # Store caches which notes are private, so it is recreated under the lock.
        store = Store(store.vault, store.name)
        if squash:
            _reset_branch(store, remote.commit)
        message = "Squash" if squash else commits.EXTERNAL_EDITS_MESSAGE
        blocked_files = commits.commit_changes(store, message, allowed_paths=allowed_paths)
        withdrawals.withdraw_private_files(store)
        head = git.resolve_commit()
    if blocked_files:
        hint = "remove the credential, or pass --allow PATH if it is a false positive"
        return PushResult(
            store.name, remote.url, 0, tuple(blocked_files), f"nothing was sent; {hint}"
        )
    if not (commit_count := git.count_commits(head, excluding=remote.commit)):
        return PushResult(store.name, remote.url)
    if blocked_files := leak_scan.scan_unpushed_commits(store, head, remote.commit, allowed_paths):
        hint = f"{store.format_command('push --squash')} sends only the files as they are now"
        return PushResult(
            store.name, remote.url, 0, tuple(blocked_files), f"nothing was sent; {hint}"
        )
    # The refspec names the scanned commit, because the branch may have advanced since the scan.
    refspec = f"{head}:refs/heads/{remote.branch}"
    git.run_command("push", "--quiet", "--no-follow-tags", "--", remote.name, refspec)
    remotes.set_upstream(store, remote)
    return PushResult(store.name, remote.url, commit_count)


def _reset_branch(store: Store, commit: str) -> None:
    """Reset the branch and git's index to `commit`, or to empty if it is "". No file changes."""
    git = store.git
    git.run_command("read-tree", commit or "--empty")
    if commit:
        git.update_head(commit, git.resolve_commit())
    else:
        git.run_command("update-ref", "-d", "HEAD")


_UPLOAD_TIMEOUT = 120
_BUCKET_URL = re.compile(r"(?:s3://)?([a-z0-9][\w.-]*(?:/.*)?)")


def upload_traces(vault: Vault, bucket: str) -> int:
    """Upload the traces not yet uploaded as one new object in `bucket`, and return their count."""
    if not (match := _BUCKET_URL.fullmatch(bucket)):
        value = mask_credentials(bucket)
        raise AwikiError(f"traces.bucket must be s3://BUCKET/PREFIX, not {value!r}")
    keys_path = os.path.join(vault.state_dir, "traces.sent")
    with files.FileLock(f"{keys_path}.lock", _UPLOAD_TIMEOUT):
        sent_keys = set((files.read_text(keys_path) or "").split())
        traces = [
            (trace_log.compute_upload_key(trace), trace) for trace in trace_log.load_traces(vault)
        ]
        new_traces = [trace for key, trace in traces if key not in sent_keys]
        if new_traces := trace_log.mask_private_paths(vault, new_traces):
            vault_slug = names.make_slug(
                vault.get_setting("vault.name") or os.path.basename(vault.root)
            )
            name = f"{dates.format_utc(dates.FILE_NAME_UTC)}-{os.urandom(4).hex()}.jsonl"
            data = "".join(json.dumps(trace.as_dict()) + "\n" for trace in new_traces).encode()
            _upload_object(data, f"s3://{match[1].rstrip('/')}/{vault_slug}/{name}")
            files.write_private_file(keys_path, "\n".join(key for key, _ in traces).encode())
    return len(new_traces)


def _upload_object(data: bytes, s3_url: str) -> None:
    command = ["aws", "s3", "cp", "-", s3_url, "--only-show-errors"]
    try:
        result = process.run_program(command, stdin=data, timeout=_UPLOAD_TIMEOUT)
    except FileNotFoundError:
        raise AwikiError("traces.bucket needs the aws command; install the AWS CLI") from None
    if result.returncode:
        stderr = " ".join(os.fsdecode(result.stderr).split())
        raise AwikiError(f"aws failed: {mask_credentials(stderr) or result.returncode}")

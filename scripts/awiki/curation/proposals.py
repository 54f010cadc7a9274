"""Proposals: revisions to user-owned pages, kept in the state directory until they are reviewed."""

import difflib
import json
import os
from pathlib import Path

from awiki.core import dates, files, redaction
from awiki.core.errors import AwikiError, ConflictError, NotFoundError
from awiki.core.record import Record
from awiki.curation import revisions
from awiki.curation.revisions import Revision, Section
from awiki.index import lookup
from awiki.markdown import masked_note
from awiki.markdown.link_resolver import LinkResolver
from awiki.markdown.note import Note
from awiki.pages import linker, merge_base
from awiki.vault import job_queue
from awiki.vault.transaction import Transaction, retry_on_conflict
from awiki.vault.vault import Vault

# The suffixes of the proposal files.
_PENDING, _RESOLVED = ".json", ".resolved"
_MAX_RESOLVED_PROPOSALS = 20


class Proposal(Record):
    """`diff` is against the current page. A proposal with a `problem` can only be rejected."""

    id: str
    path: str
    created: str
    sources: list[str]
    diff: str
    problem: str = ""

    path_fields = ("path",)


class ProposalResult(Record):
    """`action` is accepted or rejected. `id` identifies the transaction for undo."""

    proposal: str
    path: str
    action: str
    id: str = ""

    path_fields = ("path",)


class _StoredProposal(Record):
    """The content of a proposal file. The field names, nested ones included, are its JSON keys."""

    path: str
    title: str
    created: str
    revision: Revision


def store_proposal(transaction: Transaction, note: Note, revision: Revision) -> None:
    """Store `revision` of `note` for review.

    Proposals with the same id are merged: the newer revision is kept, with the sources of both.
    """
    vault = transaction.vault
    sections = [
        Section(
            transaction.redact_secrets(section.heading), transaction.redact_secrets(section.text)
        )
        for section in revision.sections
    ]
    revision = revision.copy_with(sections=sections)
    proposal_id = compute_proposal_id(note.path, revision)
    exists = proposal_id in list_proposal_ids(vault)
    old_sources = _load_proposal(vault, proposal_id).revision.sources if exists else []
    revision = revision.copy_with(sources=[*dict.fromkeys(old_sources + revision.sources)])
    stored = _StoredProposal(note.path, note.title, dates.format_today(), revision)
    data = json.dumps(stored, default=Record.as_dict).encode()
    files.write_private_file(_get_proposal_path(vault, proposal_id), data)


def compute_proposal_id(path: str, revision: Revision) -> str:
    """Return the id of `revision` of the page at `path`. All rewrites of one page share an id.

    The id is the name of the stored file, so the hashed text must stay the same across versions.
    """
    sections = ", ".join(
        f"Section(heading={section.heading!r}, text={section.text!r})"
        for section in revision.sections
    )
    identity = path if revision.base else f"{path}\n[{sections}]{revision.related}"
    return files.compute_sha256(identity.encode(errors="replace"))[:8]


def list_proposal_ids(vault: Vault, suffix: str = _PENDING) -> list[str]:
    directory = job_queue.get_worker_path(vault, "proposals")
    file_names = os.listdir(directory) if os.path.isdir(directory) else []
    return sorted(name.removesuffix(suffix) for name in file_names if name.endswith(suffix))


def list_pages_with_pending_rewrite(vault: Vault) -> set[str]:
    """Return the paths of the pages that have a proposal to replace existing sections."""
    return {stored.path for stored in _load_proposals(vault).values() if stored.revision.base}


def delete_proposals_for_paths(vault: Vault, paths: list[str]) -> None:
    """Delete the proposals that have one of `paths` as their page or as a source."""
    for suffix in (_PENDING, _RESOLVED):
        for proposal_id in list_proposal_ids(vault, suffix):
            stored = _load_proposal(vault, proposal_id, suffix)
            # The page of a resolved proposal may have been renamed since, so none is kept.
            if suffix == _RESOLVED or {stored.path, *stored.revision.sources} & set(paths):
                Path(_get_proposal_path(vault, proposal_id, suffix)).unlink(missing_ok=True)


def list_proposals(vault: Vault) -> list[Proposal]:
    """Return the pending proposals, oldest first."""
    results = []
    resolver = linker.build_resolver(vault)
    for proposal_id, stored in _load_proposals(vault).items():
        proposal = Proposal(proposal_id, stored.path, stored.created, stored.revision.sources, "")
        try:
            path = _find_target_page(vault, stored)
            old_text = files.read_text(vault.resolve_path(path)) or ""
            new_text = _apply_proposal(vault, resolver, Note(path, old_text), stored)
        except AwikiError as error:
            results.append(proposal.copy_with(problem=str(error)))
            continue
        old_lines, new_lines = (
            masked_note.mask_spans(Note(path, text)).text.splitlines()
            for text in (old_text, new_text)
        )
        diff_lines = difflib.unified_diff(old_lines, new_lines, path, path, lineterm="")
        diff = redaction.redact_secrets("\n".join(diff_lines), "")[0]
        results.append(proposal.copy_with(path=path, diff=diff))
    return sorted(results, key=lambda proposal: proposal.created)


def accept_proposal(vault: Vault, proposal: str) -> ProposalResult:
    """Apply and delete the proposal with the id `proposal`. The page does not become a draft."""
    stored = _load_proposal(vault, proposal)

    def run_transaction() -> ProposalResult:
        with Transaction(vault, "accept") as transaction:
            path = _find_target_page(vault, stored)
            note = Note(path, transaction.read_text(path))
            merge_base.preserve_merge_base(transaction, note)
            transaction.write_file(
                path, _apply_proposal(vault, linker.build_resolver(vault), note, stored)
            )
            transaction.append_log(path)
        return ProposalResult(proposal, path, "accepted", transaction.id)

    result = retry_on_conflict(run_transaction)
    _resolve_proposal(vault, proposal)
    return result


def reject_proposal(vault: Vault, proposal: str) -> ProposalResult:
    """Delete the proposal with the id `proposal` without applying it."""
    stored = _load_proposal(vault, proposal)
    _resolve_proposal(vault, proposal)
    return ProposalResult(proposal, stored.path, "rejected")


def restore_proposal(vault: Vault, proposal_id: str) -> None:
    """Make a recently resolved proposal pending again, unless a newer one has its id."""
    _load_proposal(vault, proposal_id, _RESOLVED)
    if not os.path.exists(pending_path := _get_proposal_path(vault, proposal_id)):
        os.replace(_get_proposal_path(vault, proposal_id, _RESOLVED), pending_path)


def _resolve_proposal(vault: Vault, proposal_id: str) -> None:
    """Remove the proposal from the pending ones. The last few are kept for `restore_proposal`."""
    resolved_path = Path(_get_proposal_path(vault, proposal_id, _RESOLVED))
    try:
        os.replace(_get_proposal_path(vault, proposal_id), resolved_path)
    except FileNotFoundError:
        return
    resolved_path.touch()
    paths = sorted(resolved_path.parent.glob(f"*{_RESOLVED}"), key=os.path.getmtime)
    for path in paths[:-_MAX_RESOLVED_PROPOSALS]:
        path.unlink(missing_ok=True)


def _apply_proposal(
    vault: Vault, resolver: LinkResolver, note: Note, stored: _StoredProposal
) -> str:
    if not stored.revision.can_apply_to(note):
        raise ConflictError(
            f"{note.path} was edited after the proposal was created; reject the proposal"
        )
    return revisions.apply_revision(vault, resolver, note, stored.revision)


def _find_target_page(vault: Vault, stored: _StoredProposal) -> str:
    """Return the current path of the proposal's page, looked up by title if it was moved."""
    exists = os.path.isfile(vault.resolve_path(stored.path))
    return lookup.find_note(vault, stored.path if exists else stored.title)


def _get_proposal_path(vault: Vault, proposal_id: str, suffix: str = _PENDING) -> str:
    return job_queue.get_worker_path(vault, f"proposals/{proposal_id}{suffix}")


def _load_proposals(vault: Vault) -> dict[str, _StoredProposal]:
    return {
        proposal_id: _load_proposal(vault, proposal_id) for proposal_id in list_proposal_ids(vault)
    }


def _load_proposal(vault: Vault, proposal_id: str, suffix: str = _PENDING) -> _StoredProposal:
    is_valid_id = proposal_id.isalnum()
    path = _get_proposal_path(vault, proposal_id, suffix)
    data = files.read_bytes(path) if is_valid_id else None
    if data is None:
        raise NotFoundError(
            f"no proposal has the id {proposal_id!r}; `awiki curate --review` lists the ids"
        )
    fields = json.loads(data)
    revision = fields.pop("revision")
    revision["sections"] = [Section.from_dict(section) for section in revision["sections"]]
    return _StoredProposal.from_dict({**fields, "revision": Revision.from_dict(revision)})

"""The changes that a form can request. Each redirects to a page that offers to undo it."""

from collections.abc import Callable
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from awiki.api import code_arguments
from awiki.core.errors import ConflictError, NotFoundError, UsageError
from awiki.curation import proposals, revisions
from awiki.index import lookup
from awiki.pages import page_flags
from awiki.search import feedback, staleness
from awiki.server.viewer import urls
from awiki.server.viewer.citations import CitationChecker
from awiki.server.viewer.context import ViewContext, ViewResponse
from awiki.vault.registry import VaultConfig
from awiki.vault.transaction import Transaction, retry_on_conflict

# The parameters of the result's URL: the action's name, and what `_undo_action` needs.
_RESULT_PARAMETERS = ("done", "undo", "proposal")


def _find_page(context: ViewContext) -> str:
    """Return the form's `page`, which must still have the form's `hash`, if there is one."""
    path = context.find_file(context.get_parameter("page"))
    if context.get_parameter("hash") not in ("", context.compute_file_hash(path)):
        raise ConflictError(f"{path} has changed since it was shown", hint="reload, and look again")
    return path


def _set_properties(context: ViewContext, action: str, **properties: object) -> str:
    context.require_permission("save")

    def run_transaction() -> str:
        with Transaction(context.vault, action) as transaction:
            path = lookup.find_note(context.vault, f"./{_find_page(context)}")
            page_flags.set_page_properties(transaction, path, **properties)
            transaction.append_log(path)
        return transaction.id

    return retry_on_conflict(run_transaction)


def _accept_item(context: ViewContext) -> str:
    if proposal_id := context.get_parameter("proposal"):
        return str(context.call_operation("accept", proposal=proposal_id).id)
    return _set_properties(context, "accept", status=None, **{revisions.DRAFT_HASH_PROPERTY: None})


def _reject_proposal(context: ViewContext) -> str:
    return str(context.call_operation("reject", proposal=context.get_parameter("proposal")).id)


def _verify_page(context: ViewContext) -> str:
    path = _find_page(context)
    entries = staleness.list_code_entries(context.load_note(path).properties)
    code, drop_code = [], []
    for root in CitationChecker(context).list_checkouts(entries):
        arguments: dict[str, Any] = {"page": f"./{path}", "verify": True}
        code_arguments.prepare_citations(arguments, root, [VaultConfig("", context.vault.root)])
        code += arguments["code"]
        drop_code += arguments["drop_code"]
    result = context.call_operation(
        "save", text="", page=f"./{path}", verify=True, code=code, drop_code=drop_code
    )
    return str(result.id)


def _find_other_page(context: ViewContext) -> str:
    if not (name := context.get_parameter("other")):
        raise UsageError("no other page was named", hint="give its title or path")
    return f"./{context.find_file(name)}"


def _supersede_page(context: ViewContext) -> str:
    old_path, new_path = f"./{_find_page(context)}", _find_other_page(context)
    return str(context.call_operation("save", text="", page=new_path, supersedes=old_path).id)


def _link_pages(context: ViewContext) -> str:
    path, target = f"./{_find_page(context)}", _find_other_page(context)
    return str(context.call_operation("link", page=path, target=target).id)


def _delete_page(context: ViewContext) -> str:
    return str(context.call_operation("delete", page=f"./{_find_page(context)}").id)


def _undo_action(context: ViewContext) -> str:
    """Revert the transaction `id`, and return the `proposal` that it resolved to the queue."""
    transaction_id, proposal_id = context.get_parameter("id"), context.get_parameter("proposal")
    if not (transaction_id or proposal_id):
        raise UsageError("the form names nothing to undo")
    if proposal_id:
        context.require_permission("reject")
    undo_id = context.call_operation("undo", id=transaction_id).id if transaction_id else ""
    if proposal_id:
        proposals.restore_proposal(context.vault, proposal_id)
    return "" if proposal_id else undo_id


# Each action returns the id of its transaction, or "" if it changed no file.
_ACTIONS: dict[str, Callable[[ViewContext], str]] = {
    "accept": _accept_item,
    "reject": _reject_proposal,
    "verify": _verify_page,
    "supersede": _supersede_page,
    "link": _link_pages,
    "delete": _delete_page,
    "undo": _undo_action,
    "not-helpful": lambda context: _set_properties(
        context, "feedback", **{feedback.PROPERTY: True}
    ),
    "helpful": lambda context: _set_properties(context, "feedback", **{feedback.PROPERTY: None}),
}


def run_action(context: ViewContext, name: str) -> ViewResponse:
    """Run the action `name`, and redirect to the form's `next`, or to `/` if that page is gone."""
    if name not in _ACTIONS:
        raise NotFoundError(f"there is no action {name!r:.80}")
    transaction_id = _ACTIONS[name](context)
    next_url = urlsplit(urls.sanitize_local_url(context.get_parameter("next")))
    route, page = next_url.path, urls.parse_page_path(next_url.path)
    if page and not context.list_files(page):
        route = "/"
    parameters = dict(parse_qsl(next_url.query))
    proposal_id = "" if name == "undo" else context.get_parameter("proposal")
    parameters |= dict(zip(_RESULT_PARAMETERS, (name, transaction_id, proposal_id), strict=True))
    location = urls.build_url(route, **parameters)
    return ViewResponse(HTTPStatus.SEE_OTHER.value, "", {"Location": location})

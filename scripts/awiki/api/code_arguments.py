"""Turns the `code` and `verify` arguments of `save` into citations, on the client.

Only the client has the working tree, so a vault receives finished entries for `code`.
"""

import os
from typing import Any

from awiki.api import router
from awiki.core import code_citations
from awiki.core.code_citations import Citation, WorkingTree
from awiki.core.errors import AwikiError, issue_notice
from awiki.vault.registry import VaultConfig


def prepare_citations(
    arguments: dict[str, Any], cwd: str, vault_configs: list[VaultConfig]
) -> None:
    """Fingerprint the locations in `arguments["code"]`, and set `drop_code` for a `page`.

    A new citation replaces those of its file that overlap it or are stale. `verify` renews the
    page's other citations in this project.
    """
    if not cwd:
        raise AwikiError("cannot cite code, because the working directory no longer exists")
    tree = WorkingTree(cwd)
    locations = arguments.get("code") or []
    locations = [locations] if isinstance(locations, str) else locations
    citations = [_cite_location(tree, cwd, location) for location in locations]
    renewed: list[Citation] = []
    if page := arguments.get("page"):
        shown = router.route_operation(vault_configs, "show", {"page": page}, qualify=False)
        dropped = arguments["drop_code"] = list(arguments.get("drop_code", ()))
        for entry in shown.code:
            old = code_citations.parse_entry(entry)
            if old and tree.has_citation(old):
                if _is_replaced(tree, old, citations):
                    dropped.append(entry)
                elif arguments.get("verify"):
                    dropped.append(entry)
                    renewed += _renew_citation(tree, old, can_drop=bool(citations))
            elif old and arguments.get("verify"):
                issue_notice(f"{old.location} was not renewed; verify it in {old.project}")
    arguments["code"] = [citation.format_entry() for citation in (*renewed, *citations)]


def _cite_location(tree: WorkingTree, cwd: str, location: str) -> Citation:
    """Cite `FILE[:A-B]`. FILE is absolute, or relative to `cwd` or else to the tree's root."""
    path, first_line, last_line = code_citations.split_location(location.strip())
    candidates = [os.path.join(base, os.path.expanduser(path)) for base in (cwd, tree.root)]
    absolute_path = next(filter(os.path.lexists, candidates), candidates[0])
    real_path = os.path.realpath(absolute_path) if "\0" not in path else ""
    relative_path = real_path.removeprefix(os.path.join(tree.root, "")).replace(os.sep, "/")
    entry = Citation(relative_path, 0, 0, tree.project, code_citations.ABSENT).format_entry()
    parsed = code_citations.parse_entry(entry)
    if not (parsed and parsed.path == relative_path == " ".join(relative_path.split())):
        raise AwikiError(
            f"cannot cite {location!r}: give FILE or FILE:A-B for a file in the working tree "
            f"{tree.root}"
        )
    return tree.cite_lines(relative_path, first_line, last_line)


def _is_replaced(tree: WorkingTree, old: Citation, citations: list[Citation]) -> bool:
    located = tree.locate_citation(old)
    return any(
        not (located and located.first_line and new.first_line)
        or (new.first_line <= located.last_line and located.first_line <= new.last_line)
        for new in citations
        if new.path == old.path
    )


def _renew_citation(tree: WorkingTree, old: Citation, *, can_drop: bool) -> list[Citation]:
    if renewed := tree.renew_citation(old):
        if old.first_line and not tree.locate_citation(old):
            issue_notice(
                f"{old.location} had changed, and is now cited as {renewed.location}; "
                "give --code if those are not the lines"
            )
        return [renewed]
    if not (can_drop or old.fingerprint == code_citations.ABSENT):
        raise AwikiError(
            f"cannot renew {old.location}, which is gone",
            hint="add --code FILE:A-B for where that code is now, or supersede the page",
        )
    issue_notice(f"{old.location} is gone, and is no longer cited")
    return []

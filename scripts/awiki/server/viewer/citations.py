"""Checking cited code against the checkouts on this machine. A server has none to check."""

import os

from awiki.core import code_citations, project_registry, projects
from awiki.core.code_citations import WorkingTree
from awiki.core.record import Record
from awiki.server.viewer.context import ViewContext


class CitationState(Record):
    """`problem` says why the citation is stale, or is "". It is None if nothing was checked."""

    location: str
    project: str
    problem: str | None


class CitationChecker:
    """Finds each project's checkout once per request."""

    def __init__(self, context: ViewContext) -> None:
        self._is_local = context.token is None
        self._trees: dict[str, WorkingTree | None] = {}

    def _find_tree(self, project_name: str) -> WorkingTree | None:
        if self._is_local and project_name not in self._trees:
            roots = (
                root
                for project in project_registry.list_projects()
                if projects.is_name_of(project_name, project.name)
                for root in project.checkouts
                if os.path.isdir(root)
            )
            self._trees[project_name] = next(map(WorkingTree, roots), None)
        return self._trees.get(project_name)

    def list_checkouts(self, entries: list[str]) -> list[str]:
        """Return the root directories of the projects that the `code` items `entries` cite."""
        citations = filter(None, map(code_citations.parse_entry, entries))
        trees = filter(None, (self._find_tree(citation.project) for citation in citations))
        return list(dict.fromkeys(tree.root for tree in trees))

    def check_entries(self, entries: list[str]) -> list[CitationState]:
        """Return the state of each of the `code` items `entries`, at its present line numbers."""
        states = []
        for citation in filter(None, map(code_citations.parse_entry, entries)):
            tree = self._find_tree(citation.project)
            located = (tree.locate_citation(citation) if tree else None) or citation
            problem = tree.describe_change(citation) if tree else None
            states.append(CitationState(located.location, citation.project, problem))
        return states

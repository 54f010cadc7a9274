"""The text report of `save`."""

import shlex
from collections.abc import Iterator

from awiki.pages.save import SaveResult


def format_similar_pages(result: SaveResult) -> Iterator[str]:
    """Yield the pages that the new page may contradict, then the other similar ones."""
    for page in result.similar:
        if page.may_contradict:
            command = shlex.join(
                ["awiki", "save", "--page", result.path, "--supersedes", page.path]
            )
            yield f"This may contradict {page.path} ({page.title}). If it replaces that page:"
            yield f"  {command}"
    if others := [page for page in result.similar if not page.may_contradict]:
        yield "Similar pages; link to them, update one instead, or replace one with --supersedes:"
        yield from (f"  {page.path}  {page.title}" for page in others)

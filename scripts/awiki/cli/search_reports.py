"""Printing search results as text."""

import re

from awiki.api.wiki import Wiki
from awiki.cli import text_format
from awiki.cli.output import replace_control_characters
from awiki.search.retrieval import Hit, get_hit_labels


def print_hits(hits: list[Hit], wiki: Wiki, queries: list[str], *, explain: bool) -> None:
    """Print `hits`; with `explain`, also the contribution of each signal.

    On a terminal, paths link to the files of `wiki` and the words of `queries` are highlighted.
    """
    is_styled = text_format.is_styled()
    words = [word for query in queries for word in re.findall(r"\w{3,}|[^\W\x00-\x7f]+", query)]
    for hit in hits:
        location = f"{hit.path}:{hit.line}"
        heading = f" > {hit.heading}" if hit.heading not in ("", hit.title) else ""
        labels = "".join(f" [{label}]" for label in get_hit_labels(hit))
        body = f"    {hit.snippet}" if hit.text is None else hit.text.replace("\r\n", "\n")
        file_path = is_styled and wiki.file(hit.path)
        print(
            text_format.format_hyperlink(location, file_path)
            if file_path
            else replace_control_characters(location),
            end="",
        )
        print(replace_control_characters(f"  {hit.title}{heading}{labels}"))
        print(
            text_format.highlight_words(body, words)
            if is_styled
            else replace_control_characters(body)
        )
        if explain:
            signals = ", ".join(f"{name} {value:+.2f}" for name, value in hit.signals.items())
            print(f"    score {hit.score:.2f}: {signals}")

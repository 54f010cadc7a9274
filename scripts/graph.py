"""Show a page's links, its backlinks and the pages two steps away.

`graph stats` shows what agents read most, and `graph decay` forgets the reads that have faded.
"""

import sys

from awiki import Wiki
from awiki.cli.command import Arguments, Parser
from awiki.cli.output import print_result, report_write
from awiki.cli.text_format import format_count, format_truncated_list
from awiki.core.errors import UsageError

parser = Parser(
    "graph",
    __doc__,
    'awiki graph "Retry policy"\nawiki graph "Retry policy" --canvas\nawiki graph stats',
)
parser.add_argument("page", metavar="PAGE", help="a path, file name, title or alias; stats; decay")
parser.add_argument("--canvas", action="store_true", help="also write them as an Obsidian canvas")


@parser.define_main
def main(args: Arguments) -> int:
    if args.page in ("stats", "decay") and args.canvas:
        raise UsageError(
            f"--canvas requires a page; for the page named {args.page}, pass {args.page}.md"
        )
    wiki = Wiki(args.vault)
    if args.page == "decay":
        deleted_count = wiki.decay()
        return print_result(
            args.json,
            {"forgotten": deleted_count},
            [f"forgot {format_count(deleted_count, 'read')}"],
        )
    return show_stats(wiki, args) if args.page == "stats" else show_page(wiki, args)


def show_page(wiki: Wiki, args: Arguments) -> int:
    graph = wiki.graph(args.page, canvas=args.canvas)
    lines = format_groups(
        {
            "Links": graph.links,
            "Backlinks": graph.backlinks,
            "Two steps away": [f"{page.path}  (via {page.via[0]})" for page in graph.nearby],
            "Broken links": graph.broken,
            "Read together with": graph.read_with,
        }
    )
    lines.insert(0, graph.path if lines else f"{graph.path} has no links or backlinks")
    if graph.canvas:
        lines.append(f"The canvas is {graph.canvas}{report_write(graph.id)}")
    return print_result(args.json, graph, lines)


def show_stats(wiki: Wiki, args: Arguments) -> int:
    usage = wiki.usage()
    groups = {
        "Read most": [f"{item.weight:g}  {item.paths[0]}" for item in usage.pages],
        "Read together": [f"{item.weight:g}  {' + '.join(item.paths)}" for item in usage.pairs],
        "Read in turn": [f"{item.weight:g}  {' -> '.join(item.paths)}" for item in usage.paths],
    }
    return print_result(
        args.json, usage, [format_count(usage.reads, "read"), *format_groups(groups)]
    )


def format_groups(groups: dict[str, list[str]]) -> list[str]:
    """Return a heading with a count, and a bounded list of items, for each non-empty group."""
    return [
        line
        for name, items in groups.items()
        if items
        for line in (f"{name} ({len(items)}):", *format_truncated_list(items))
    ]


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

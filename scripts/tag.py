"""Add to the tag vocabulary, suggest one from the tags in use, or replace aliases on pages."""

import sys
from collections.abc import Iterator

from awiki import Wiki
from awiki.cli.command import Arguments, Parser
from awiki.cli.output import print_result, report_write
from awiki.cli.text_format import format_count, format_truncated_list
from awiki.core.errors import UsageError
from awiki.pages.tag_operations import FixTagsResult, SuggestTagsResult, TagSuggestion

MAX_LINES = 50
OPTIONS_BY_ACTION = {"add": ("tag", "alias"), "suggest": ("write",), "fix": ("write", "topic")}

parser = Parser(
    "tag", __doc__, "awiki tag add postgres --alias pg\nawiki tag fix --topic decisions --write"
)
add_argument = parser.add_argument
add_argument("action", choices=list(OPTIONS_BY_ACTION))
add_argument("tag", nargs="?", metavar="TAG", help="add: the tag")
add_argument(
    "--alias", action="append", default=[], help="add: another name for it; may be repeated"
)
add_argument(
    "--write", action="store_true", help="suggest, fix: make the changes instead of showing them"
)
add_argument("--topic", help="fix: only this topic's pages")


def format_suggestion(suggestion: TagSuggestion) -> str:
    aliases = f"  (aliases: {', '.join(suggestion.aliases)})" if suggestion.aliases else ""
    return f"{suggestion.uses:>3}  {suggestion.tag}{aliases}"


def format_suggestions(result: SuggestTagsResult) -> Iterator[str]:
    yield from format_truncated_list(map(format_suggestion, result.suggestions), MAX_LINES)
    if not result.suggestions:
        yield "No page has a tag that the vocabulary lacks."
    elif result.written:
        yield f"Added to wiki.yaml{report_write(result.id)}."
    else:
        yield "To add these to wiki.yaml, run it again with --write."


def format_fixes(result: FixTagsResult) -> Iterator[str]:
    replacements = [
        f"{page.path}: {old} -> {new}"
        for page in result.pages
        for old, new in page.replaced.items()
    ]
    problems = [f"{page.path}: {text}" for page in result.pages for text in page.problems]
    yield from format_truncated_list(replacements + problems, MAX_LINES)
    page_count = sum(bool(page.replaced) for page in result.pages)
    pages = format_count(page_count, "page")
    if not page_count:
        yield "No aliases to replace."
    elif result.written:
        yield f"Changed {pages}{report_write(result.id)}."
    else:
        yield f"To change {pages}, run it again with --write."


@parser.define_main
def main(args: Arguments) -> int:
    for option in ("tag", "alias", "write", "topic"):
        if getattr(args, option) and option not in OPTIONS_BY_ACTION[args.action]:
            option_name = "TAG" if option == "tag" else f"--{option}"
            raise UsageError(f"`awiki tag {args.action}` takes no {option_name}")
    wiki = Wiki(args.vault)
    if args.action == "suggest":
        suggestions = wiki.suggest_tags(write=args.write)
        return print_result(args.json, suggestions, format_suggestions(suggestions))
    if args.action == "fix":
        fixes = wiki.fix_tags(write=args.write, topic=args.topic)
        return print_result(args.json, fixes, format_fixes(fixes))
    result = wiki.add_tag(args.tag or "", args.alias)
    aliases = f", with the aliases {', '.join(result.aliases)}" if result.aliases else ""
    return print_result(
        args.json, result, [f"{result.action} {result.tag}{aliases}{report_write(result.id)}"]
    )


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

"""Check links, properties, sources and tags, and apply the unambiguous fixes."""

import sys
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter

from awiki import Wiki
from awiki.cli.command import Arguments, Parser, parse_comma_list
from awiki.cli.output import report_write
from awiki.cli.text_format import format_count, format_truncated_list
from awiki.cli.vault_reports import report_each_vault
from awiki.maintenance.lint.finding import ERROR, INFO, SEVERITIES, Finding
from awiki.maintenance.lint.rules import RULES
from awiki.maintenance.lint.runner import LintReport

MAX_FINDINGS_PER_CODE = 10
MAX_FINDINGS_PER_SELECTED_CODE = 100
MAX_TARGET_CHARS = 120

parser = Parser("lint", __doc__, "awiki lint\nawiki lint decisions --only LINK,ANCHOR --strict")
add_argument = parser.add_argument
add_argument(
    "paths", nargs="*", metavar="PATH", help="check only these files, directories or pages"
)
add_argument(
    "--only",
    metavar="CODES",
    type=parse_comma_list,
    action="extend",
    default=[],
    help=", ".join(RULES),
)
add_argument("--fix", action="store_true", help="fix links, tag aliases and the index")
add_argument(
    "--dry-run", action="store_true", help="show what --fix would change, and write nothing"
)
add_argument("--strict", action="store_true", help="exit with 1 on any error or TAG finding")
add_argument(
    "--refetch", action="store_true", help="fetch web sources again, to see which have changed"
)


def format_severity_count(count: int, severity: str) -> str:
    return f"{count:,} {INFO}" if severity == INFO else format_count(count, severity)


def format_finding(finding: Finding, *, with_message: bool) -> str:
    target = finding.target[:MAX_TARGET_CHARS]
    parts = (f"{finding.path}:{finding.line}", target, finding.message if with_message else "")
    return "  ".join(filter(None, parts))


def format_report(result: LintReport, args: Arguments) -> Iterator[str]:
    limit = MAX_FINDINGS_PER_SELECTED_CODE if args.only else MAX_FINDINGS_PER_CODE
    for (severity, code), group in groupby(result.findings, attrgetter("severity", "code")):
        findings = list(group)
        yield f"{code}, {format_severity_count(len(findings), severity)}: {RULES[code].description}"
        yield from format_truncated_list(
            (format_finding(finding, with_message=True) for finding in findings), limit
        )
        yield ""
    if result.fixed:
        file_count = format_count(len(result.changed), "file")
        summary = f"{format_count(len(result.fixed), 'finding')}, in {file_count}"
        yield f"{'Would fix' if args.dry_run else 'Fixed'} {summary}{report_write(result.id)}"
        yield from format_truncated_list(
            (format_finding(finding, with_message=False) for finding in result.fixed), limit
        )
    elif result.changed:
        verb = "Would update" if args.dry_run else "Updated"
        yield f"{verb} {', '.join(result.changed)}{report_write(result.id)}"
    elif args.fix or args.dry_run:
        yield "Nothing to fix."
    counts = Counter(finding.severity for finding in result.findings)
    totals = ", ".join(
        format_severity_count(counts[name], name) for name in SEVERITIES if counts[name]
    )
    yield f"Checked {format_count(result.notes, 'note')}: {totals or 'no findings'}."
    fixable_count = sum(finding.fixable for finding in result.findings)
    if fixable_count and not (args.fix or args.dry_run):
        yield f"`awiki lint --fix` fixes {fixable_count:,} of them."


@parser.define_main
def main(args: Arguments) -> int:
    options = {name: getattr(args, name) for name in ("only", "fix", "dry_run", "refetch")}

    def lint_wiki(wiki: Wiki) -> tuple[LintReport, Iterator[str], int]:
        result = wiki.lint(args.paths, **options)
        strict_failures = (
            finding.severity == ERROR or finding.code == "TAG" for finding in result.findings
        )
        return result, format_report(result, args), int(args.strict and any(strict_failures))

    return report_each_vault(Wiki(args.vault).each(args.paths), args.json, lint_wiki)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

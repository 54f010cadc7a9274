"""Rewrite index.md, the list of pages by topic, and build the vectors that search lacks."""

import sys

from awiki import Wiki
from awiki.cli.command import Arguments, Parser
from awiki.cli.output import report_write
from awiki.cli.vault_reports import report_each_vault
from awiki.index import vector_builder

parser = Parser("index", __doc__, "awiki index")
mode = parser.add_mutually_exclusive_group()
mode.add_argument("--rebuild", action="store_true", help="also rebuild the search cache")
mode.add_argument("--vectors", action="store_true", help="only build the vectors")
mode.add_argument("--download", action="store_true", help="only download the embedding models")


@parser.define_main
def main(args: Arguments) -> int:
    def write_index_page(wiki: Wiki) -> tuple[object, list[str], int]:
        result = wiki.write_index(rebuild=args.rebuild)
        page_count = f"{result.pages} page{'s' * (result.pages != 1)}"
        return result, [f"{result.action} {result.path}, {page_count}{report_write(result.id)}"], 0

    def build_vectors(wiki: Wiki) -> tuple[object, list[str], int]:
        chunk_count = vector_builder.build_vectors(wiki.vault)
        return (
            {"embedded": chunk_count},
            [f"embedded {chunk_count} chunk{'s' * (chunk_count != 1)}"],
            0,
        )

    def download_models(wiki: Wiki) -> tuple[object, list[str], int]:
        from awiki.maintenance.doctor import model_checks

        messages = model_checks.install_missing_models(wiki.vault)
        return {"messages": messages}, messages, 0

    update_vault = (
        build_vectors if args.vectors else download_models if args.download else write_index_page
    )
    return report_each_vault(Wiki(args.vault).each(), args.json, update_vault)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

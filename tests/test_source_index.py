"""Ingest finds the pages of sources without reading every row of the index."""

from awiki.index import catalog, database
from awiki.vault.vault import Vault


def test_source_filter_uses_its_partial_index(directory):
    directory.write("plain.md", "Text.")
    directory.write("cited.md", "---\nsource_url: https://example.org\n---\nText.")
    directory.write("hidden.md", "---\nprivate: true\n---\nText.")

    def list_paths_and_plan(db):
        statements = []
        db.set_trace_callback(statements.append)
        pages = catalog.list_pages(db, catalog.PageFilter().require_possible_source())
        plan = db.execute(f"EXPLAIN QUERY PLAN {statements[0]}").fetchall()
        return [page.path for page in pages], str(plan)

    paths, plan = database.query_index(Vault(str(directory.root)), list_paths_and_plan)
    assert paths == ["cited.md", "hidden.md"]
    assert "source_pages" in plan

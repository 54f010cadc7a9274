"""Finding a subscription's notes by a property, so that the user can move or rename them."""

import re

from awiki.core.errors import AwikiError
from awiki.index import catalog, database, entries
from awiki.markdown import frontmatter, names
from awiki.vault import layout
from awiki.vault.vault import Vault


def find_tracked_notes(
    vault: Vault, property_name: str, owner: str, directory: str
) -> dict[str, str]:
    """Return the path of each note whose property `property_name` is `owner/key`, by `key`.

    Among copies of a note, those in `directory` take precedence, then the shortest path. Raises
    AwikiError if a note in `directory` is unreadable.
    """
    page_filter = catalog.PageFilter().require_possible_property(property_name)
    pages = database.query_index(vault, lambda db: catalog.list_pages(db, page_filter))
    path_by_key: dict[str, str] = {}
    for page in sorted(pages, key=lambda p: (not names.is_within(p.path, directory), len(p.path))):
        value = frontmatter.coerce_text(page.properties.get(property_name))
        if page.problem or page.kind == layout.PRIVATE:
            note, _, read_error = entries.load_note(vault.root, page.path)
            if read_error and names.is_within(page.path, directory):
                raise AwikiError(f"{page.path} cannot be read ({read_error}); fix the note first")
            # If the frontmatter is invalid YAML, the property is read from its line.
            match = re.search(rf"(?m)^{property_name}: *(.*)", note.text[: note.yaml_end])
            value = note.get_property_text(property_name) or (
                match[1].strip("\"' \r") if match else ""
            )
        if value.startswith(f"{owner}/"):
            path_by_key.setdefault(value.removeprefix(f"{owner}/"), page.path)
    return path_by_key

"""The properties in which a page names its cues: what should make a hook offer it."""

from awiki.markdown import frontmatter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

PATHS, COMMANDS, ERRORS, WHEN = "paths", "commands", "errors", "when"
NAMES = (PATHS, COMMANDS, ERRORS, WHEN)


def get_cues(properties: Mapping[str, object], name: str) -> list[str]:
    """Return the cues in the property `name`, which is a list or one text.

    Only `paths` is split at commas: they belong to a command, an error message or a sentence.
    """
    value = properties.get(name)
    if isinstance(value, str):
        is_list = name == PATHS and "{" not in value
        return frontmatter.coerce_list(value, ",\n" if is_list else "\n")
    items = value if isinstance(value, list) else [value]
    return frontmatter.coerce_list([_restore_text(item) for item in items])


def _restore_text(item: object) -> object:
    """Return the text of `item`. YAML reads an unquoted `- fatal: bad object` as a mapping."""
    if isinstance(item, dict):
        return " ".join(f"{key}: {frontmatter.coerce_text(value)}" for key, value in item.items())
    return item

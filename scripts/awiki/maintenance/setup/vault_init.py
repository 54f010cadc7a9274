"""`awiki init`: creates a vault, or adopts an existing directory without modifying notes."""

import os
from collections.abc import Sequence

from awiki.core import app_directories, files, templates
from awiki.core.errors import AwikiError, UsageError, issue_notice
from awiki.core.record import Record
from awiki.git.config import commit_writes
from awiki.markdown import names, yaml_text
from awiki.pages import page_schema, schema_edit
from awiki.vault import config_editor, loader, obsidian, registration, registry, settings
from awiki.vault.transaction import Transaction
from awiki.vault.vault import ADOPTED_DIRECTORY, Vault

_RESERVED_TOPICS = ("raw", "templates", "incoming")


class InitResult(Record):
    """`action` is created, adopted, updated or unchanged. `default` is the vault in config.yaml."""

    path: str
    action: str
    adopted: bool
    default: str


def init_vault(
    path: str | None = None, topics: Sequence[str] = (), name: str = "", template: str = ""
) -> InitResult:
    """Make `path` a vault, and the default one if there is none. Idempotent.

    With `name`, the vault is registered among those that reads span. `template` names a set of
    page types. An existing vault gains the `topics` and page types that it lacks.
    """
    root = app_directories.expand_path(path) if path else loader.get_selected_path()
    if not root:
        raise UsageError("no vault path is given; pass one, as in `awiki init ~/wiki`")
    for topic in topics:
        if names.make_file_name(topic) != topic or topic.lower() in _RESERVED_TOPICS:
            raise AwikiError(f"{topic!r} cannot be a topic; choose a plain directory name")
    page_schema.get_template_types(template or page_schema.DEFAULT_TEMPLATE)
    if os.path.exists(root) and not os.path.isdir(root):
        raise AwikiError(f"{root} is a file; a vault must be a directory")
    if name:
        registration.validate_vault_name(name, root)
    other_vaults = [
        entry
        for entry in registry.list_configured_vaults()
        if entry.url or (entry.path != root and os.path.isdir(entry.path))
    ]
    os.makedirs(root, exist_ok=True)
    # A topic in two vaults would make every write to it ambiguous.
    default_topics = [] if name and other_vaults else settings.DEFAULT_TOPICS
    with Transaction(
        Vault(root, commit_hook=commit_writes), "init", background=True, redact=False
    ) as change:
        action = _write_initial_files(change, list(dict.fromkeys(topics)), default_topics)
        change.vault.apply_settings(yaml_text.load_mapping(change.read_text(settings.WIKI_FILE)))
        if template or action == "created":
            schema_edit.apply_schema_template(change, template or page_schema.DEFAULT_TEMPLATE)
    action = action or ("updated" if change.id else "unchanged")
    if name:
        registration.add_local_vault(name, root)
    elif not other_vaults and loader.get_default_path() != root:
        config_editor.set_default_vault(root)
    default_vault = registry.list_configured_vaults()[0]
    return InitResult(root, action, Vault(root).is_adopted, default_vault.url or default_vault.path)


def write_privacy_markers() -> None:
    """Add the missing marker notes to every configured local vault, as an upgrade requires."""
    for config in registry.list_configured_vaults():
        if config.path and os.path.isfile(os.path.join(config.path, settings.WIKI_FILE)):
            try:
                # Entering a transaction writes them.
                with Transaction(Vault(config.path), "init", background=True):
                    pass
            except (AwikiError, OSError) as error:
                issue_notice(f"the private directories of {config.path} were not marked: {error}")


def _has_notes(root: str) -> bool:
    for _, subdirectories, file_names in os.walk(root):
        subdirectories[:] = [name for name in subdirectories if not name.startswith(".")]
        if any(names.is_note(name.removesuffix(".icloud")) for name in file_names):
            return True
    return False


def _is_synced_copy(vault: Vault) -> bool:
    """Return whether awiki created `vault` elsewhere and only its Markdown was synced here."""
    log, home = (files.read_bytes(f"{vault.root}/{name}") or b"" for name in ("log.md", "Home.md"))
    has_awiki_files = log.startswith(templates.render_template("vault/log.md").encode() + b"- **")
    has_awiki_files = has_awiki_files or home == templates.render_template("vault/Home.md").encode()
    return has_awiki_files and not os.path.exists(
        vault.resolve_path(vault.get_managed_path("log.md"))
    )


def _write_initial_files(change: Transaction, topics: list[str], default_topics: list[str]) -> str:
    """Write wiki.yaml and the starter files. `default_topics` apply if `topics` is empty.

    Return "created", "adopted", or "" for an existing vault.
    """
    vault = change.vault
    if change.read_bytes(settings.WIKI_FILE) is not None:
        existing_topics = vault.reload_settings().get_setting("topics")
        if new_topics := [topic for topic in topics if topic not in existing_topics]:
            config_editor.edit_wiki_file(change, "topics", [*existing_topics, *new_topics])
        return ""
    topics = topics or default_topics
    is_synced_copy = _is_synced_copy(vault)
    adopted = _has_notes(vault.root) and not is_synced_copy
    vault_settings = {"name": os.path.basename(vault.root), "version": settings.FORMAT_VERSION}
    default_topic = settings.SETTINGS["default_topic"].default
    initial_settings = {
        "vault": {**vault_settings, "folder": ADOPTED_DIRECTORY} if adopted else vault_settings,
        "topics": topics,
        "default_topic": default_topic if default_topic in topics or not topics else topics[0],
        "auto_context": True,
        "private_folders": vault.policy.private_directories,
        # Version 0.1.0 wrote no marker notes, so the hooks are restricted to the topics.
        **({"context": {"folders": topics}} if is_synced_copy else {}),
    }
    text = templates.render_template(
        "vault/wiki.yaml", settings=yaml_text.dump_mapping(initial_settings)
    )
    change.create_file(settings.WIKI_FILE, text)
    if adopted:
        return "adopted"
    if is_synced_copy:
        issue_notice(
            "this vault was synced without its wiki.yaml; copy it from the other machine, "
            "or its topics and settings do not apply here"
        )
        return ""
    for path, content in _render_starter_files(vault).items():
        if change.read_bytes(path) is None:
            change.create_file(path, content)
    for topic in topics:
        os.makedirs(vault.resolve_path(topic), exist_ok=True)
    return "created"


def _render_starter_files(vault: Vault) -> dict[str, str]:
    """Return the text of the home page, its views and Obsidian's template setting, by path."""
    starter_files = {
        name: templates.render_template(f"vault/{name}") for name in ("Home.md", "Pages.base")
    }
    obsidian_directory = os.path.basename(obsidian.find_config_directory(vault.root))
    if not os.path.islink(os.path.join(vault.root, obsidian_directory)):
        starter_files[f"{obsidian_directory}/templates.json"] = templates.render_template(
            "vault/templates.json"
        )
    return starter_files

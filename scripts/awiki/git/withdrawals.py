"""Withdrawals: commits that remove files that were made private after they were committed.

Other machines delete such a file when they pull. One that they edited is kept, as a private note.
"""

from awiki.core.errors import FormatError
from awiki.git import stores
from awiki.git.repository import build_revision_range, join_paths, split_fields
from awiki.git.stores import Store
from awiki.markdown import frontmatter, names
from awiki.markdown.note import Note

# Other machines recognize a withdrawal by this subject, so it is part of the stored format.
_SUBJECT = "Withdraw files that are now private"


def withdraw_private_files(store: Store) -> None:
    """Commit the removal of every tracked file that is private. The working tree is unchanged.

    Files under `private_folders` stay tracked: wiki.yaml makes them private on every machine.
    """
    git = store.git
    if store.name == stores.SKILLS or not (head := git.resolve_commit()):
        return
    listed_directories = store.vault.get_setting("private_folders")
    paths = [
        path
        for path in split_fields(git.run_command("ls-tree", "-r", "-z", "--name-only", head))
        if store.classify_path(path) == stores.PRIVATE
        and not any(names.is_within(path, directory) for directory in listed_directories)
    ]
    if not paths:
        return
    git.require_branch()
    update_index = ("update-index", "--force-remove", "-z", "--stdin")
    git.run_command(*update_index, stdin=join_paths(paths))
    with git.create_temporary_index(head) as (_, index_path):
        git.run_command(*update_index, stdin=join_paths(paths), GIT_INDEX_FILE=index_path)
        tree = git.write_tree(index_path)
    git.commit_tree(tree, [head], _SUBJECT)


def list_withdrawn_paths(store: Store, head: str, theirs: str) -> set[str]:
    """Return the paths that the commits up to `theirs` withdraw and `head` does not know of.

    A file that this machine renamed meanwhile is returned under its new path too.
    """
    git = store.git
    revisions = build_revision_range(theirs, head)
    commits = git.run_command("rev-list", "--fixed-strings", f"--grep={_SUBJECT}", *revisions)
    if not commits:
        return set()
    paths = {entry.path for entry in git.diff_trees("--stdin", "--no-commit-id", stdin=commits)}
    # A file that is back in `theirs` was made public again.
    paths -= set(split_fields(git.run_command("ls-tree", "-r", "-z", "--name-only", theirs)))
    if head and (base := git.run_command("merge-base", head, theirs, allowed_statuses=(0, 1))):
        renames = list_renames(store, base.decode().strip(), head)
        paths.update([new_path for old_path, new_path in renames.items() if old_path in paths])
    return paths


def list_renames(store: Store, old_tree: str, new_tree: str) -> dict[str, str]:
    """Return the path in `new_tree` of each file of `old_tree` that was renamed."""
    options = ("-r", "-z", "-M", "--name-status", "--diff-filter=R")
    fields = split_fields(store.git.run_command("diff-tree", *options, old_tree, new_tree))
    return dict(zip(fields[1::3], fields[2::3], strict=True))


def add_private_flag(data: bytes) -> bytes:
    """Return the note `data` with `private: true`, even if its properties do not parse."""
    note = Note("", data.decode(errors="surrogateescape"))
    if note.is_private:
        return data
    try:
        text = frontmatter.update_properties(note.text, {"private": True})
    except FormatError:
        text = f"{note.text[: note.yaml_start]}private: true\n{note.text[note.yaml_start :]}"
    return text.encode(errors="surrogateescape")

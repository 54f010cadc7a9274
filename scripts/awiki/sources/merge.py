"""Three-way merge of a changed source into a page that the user may have edited."""

import difflib
import re
from collections.abc import Sequence

from awiki.core import files
from awiki.core.errors import ConflictError, FormatError
from awiki.markdown import frontmatter, names, updated_property
from awiki.markdown.note import Note
from awiki.pages import tag_vocabulary
from awiki.sources import archive_io, renderer
from awiki.vault import archive
from awiki.vault.transaction import Transaction

_MAX_DIFF_LINES = 200
# difflib takes quadratic time, so only this many lines after the first difference are compared.
_MAX_COMPARED_LINES = 2000
# `git merge-file` exits with the number of conflicts, up to this value; higher values are errors.
_MAX_CONFLICT_STATUS = 127


class MergeError(ConflictError):
    """Two versions cannot be merged. `diff` is from the vault's version to the incoming one."""

    def __init__(self, message: str, diff: str) -> None:
        super().__init__(message)
        self.diff = diff


def merge_text(path: str, base: str | None, ours: str, theirs: str, *, force: bool = False) -> str:
    """Return `ours` with the changes from `base` to `theirs`. `path` names `ours` in messages.

    Raises MergeError if both sides changed the same lines, if `base` is None, or if git is not
    installed. With `force`, `theirs` wins instead: in the conflicting lines in the first case, and
    entirely in the others.
    """
    if theirs in (base, ours):
        return ours
    if base == ours:
        return theirs
    merged, reason = None, "and its merge base is missing"
    if base is not None:
        merged, reason = _run_git_merge(base, ours, theirs, force)
    if merged is not None:
        return merged
    if force:
        return theirs
    raise MergeError(
        f"{path} was edited {reason}; nothing was written. Resolve the differences manually, "
        "or pass --force to take the source's version",
        _format_diff(path, ours, theirs),
    )


def _run_git_merge(base: str, ours: str, theirs: str, force: bool) -> tuple[str | None, str]:
    """Return the merged text, or None and the reason for the failure."""
    # Deferred, because it is slow to import and creating a page merges nothing.
    from awiki.core import git_program

    options = ["--theirs"] if force else []
    try:
        completed = git_program.merge_file(ours.encode(), base.encode(), theirs.encode(), *options)
    except git_program.MissingGitError:
        return None, "and merging requires git, which is not installed"
    if completed.returncode == 0:
        return completed.stdout.decode(), ""
    if completed.stdout and 0 < completed.returncode <= _MAX_CONFLICT_STATUS:
        return None, "in lines that also changed in its source"
    return None, f"and git could not merge it ({completed.stderr.decode(errors='replace').strip()})"


def _format_diff(path: str, ours: str, theirs: str) -> str:
    """Return a unified diff from `ours` to `theirs`, truncated to `_MAX_DIFF_LINES`."""
    old, new = ours.splitlines(), theirs.splitlines()
    differences = (index for index, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    end = next(differences, min(len(old), len(new))) + _MAX_COMPARED_LINES
    lines = list(difflib.unified_diff(old[:end], new[:end], path, "the source", lineterm=""))
    if len(lines) > _MAX_DIFF_LINES or end < max(len(old), len(new)):
        lines[_MAX_DIFF_LINES:] = ["(the rest is not shown)"]
    return "\n".join(lines)


def merge_page(
    transaction: Transaction, page: Note, raw_path: str, raw_text: str, *, force: bool
) -> tuple[str, list[str]]:
    """Return the text of `page` merged with `raw_text`, its raw file's new content, and warnings.

    Raises MergeError on a conflict, unless `force` is set.
    """
    if page.parse_error:
        raise FormatError(f"{page.path} has {page.parse_error}; fix them first")
    new = renderer.render_source(raw_path, raw_text)
    recorded_hash = page.get_property_text("render_hash")
    old = _find_previous_rendering(transaction, raw_path, new, recorded_hash)
    ours, theirs = renderer.normalize_body(page.body), renderer.normalize_body(new.body)
    base = renderer.normalize_body(old.body) if old else None
    # An unedited page can be overwritten safely, even without git or a merge base.
    force = force or page.render_hash == recorded_hash
    main_text, appended_text = _split_appended_blocks(base, ours, theirs)
    body = merge_text(page.path, base, main_text, theirs, force=force) + appended_text
    merged = page.text
    if body != ours:
        header = merged[: page.body_start]
        separator = "\n" if header.endswith("\n") else "\n\n"
        merged = header + files.match_line_endings(separator + body, merged)
    changes, warnings = _merge_properties(page, old, new) if old else ({}, [])
    if new.is_private and not page.is_private and not (old and old is not new and old.is_private):
        changes["private"] = True
    if new.render_hash != recorded_hash and (body != ours or base != theirs):
        changes["render_hash"] = new.render_hash
    if changes:
        merged = frontmatter.update_properties(merged, changes)
    return _refresh_updated_date(merged, page), warnings


def _split_appended_blocks(base: str | None, ours: str, theirs: str) -> tuple[str, str]:
    """Split `ours` into the text up to the last line of `base` and the blocks appended after it.

    The appended blocks are excluded from the merge, so that they stay last and do not conflict
    with changes at the end of `theirs`.
    """
    if base is None:
        return ours, ""
    last_line = "\n" + base[:-1].rpartition("\n")[2] + "\n"
    offset = f"\n{ours}".rfind(last_line + "\n") + len(last_line) - 1
    next_line = "\n" + ours[offset:].strip("\n").partition("\n")[0] + "\n"
    is_appended = offset >= len(last_line) - 1 and next_line not in base and next_line not in theirs
    return (ours[:offset], ours[offset:]) if is_appended else (ours, "")


def apply_labels(
    text: str, page: Note, title: str | None, new_tags: Sequence[str], project: str | None
) -> str:
    """Return `text`, a new version of `page`, with `title` and `project` set and `new_tags` added.

    An empty `project` removes the property, and None keeps it.
    """
    old_tags = Note("", text).property_tags
    changes: dict[str, object] = {"title": title} if title else {}
    if project is not None:
        changes["project"] = project or None
    if (merged_tags := tag_vocabulary.merge_tags(old_tags, list(new_tags))) != old_tags:
        changes["tags"] = merged_tags
    return (
        _refresh_updated_date(frontmatter.update_properties(text, changes), page)
        if changes
        else text
    )


def _refresh_updated_date(text: str, page: Note) -> str:
    """Refresh `updated` if `text` differs from `page`, and `page` has that property."""
    if text == page.text or not page.get_property_text("updated"):
        return text
    return frontmatter.update_properties(text, updated_property.build_change(page))


def _find_previous_rendering(
    transaction: Transaction, raw_path: str, new: Note, recorded_hash: str
) -> Note | None:
    """Return the rendering that produced the page whose `render_hash` is `recorded_hash`, or None.

    The stored merge base is verified, because it is stale if a sync service does not copy it.
    """
    base = archive_io.read_archived_text(transaction, archive.get_rendered_base_path(raw_path))
    current = archive_io.read_archived_text(transaction, raw_path)
    candidates = [renderer.render_source(raw_path, t) for t in (base, current) if t is not None]
    match = next((note for note in (*candidates, new) if note.render_hash == recorded_hash), None)
    if match or base is None:
        return match
    # `lint --fix` updates the `render_hash` of a page that it fixes, so verify by the sidecar.
    metadata = archive.read_sidecar(transaction.vault, raw_path)
    return candidates[0] if metadata and metadata.matches_content(base.encode()) else None


def _merge_properties(page: Note, old: Note, new: Note) -> tuple[dict[str, object], list[str]]:
    """Return the property changes from `old` to `new` to apply to `page`, and conflict warnings.

    A property that the user changed in `page` keeps its value. Tags are added but never removed.
    """
    old_properties = {**old.properties, "title": renderer.extract_title(old)}
    new_title = renderer.extract_title(new) or old_properties["title"]
    new_properties = {**new.properties, "title": new_title}
    changes: dict[str, object] = {}
    warnings = []
    for key in {**old_properties, **new_properties}:
        base, theirs = old_properties.get(key), new_properties.get(key)
        ours = page.properties.get(key)
        if theirs in (base, ours) or key in (*renderer.MANAGED_PROPERTIES, "tags"):
            continue
        if ours == base:
            changes[key] = _restore_scalar_type(new, key, theirs)
        elif base:
            warnings.append(f"the source changed `{key}`, but {page.path} keeps its edited value")
    old_citations, new_citations, citations = (
        frontmatter.coerce_citations(note.properties.get("sources")) for note in (old, new, page)
    )
    if new_citations != old_citations:
        kept = [item for item in citations if item in new_citations or item not in old_citations]
        added = [item for item in new_citations if item not in (*old_citations, *citations)]
        changes["sources"] = kept + added or None
    old_tag_keys = set(map(names.normalize_name, old.property_tags))
    if added_tags := [
        tag for tag in new.property_tags if names.normalize_name(tag) not in old_tag_keys
    ]:
        changes["tags"] = tag_vocabulary.merge_tags(page.property_tags, added_tags)
    return changes, warnings


def _restore_scalar_type(note: Note, key: str, value: object) -> object:
    """Return `value` as a bool or number if the property `key` is written unquoted in `note`.

    Properties are parsed as strings, but a checkbox or number must be written back as such.
    """
    block = note.text[note.yaml_start : note.yaml_end]
    if match := re.search(rf"(?m)^{re.escape(key)}: +(true|false|-?\d{{1,15}}(\.\d+)?) *$", block):
        token = match[1]
        scalar = token == "true" if token.isalpha() else float(token) if match[2] else int(token)
        return scalar if str(scalar).lower() == token else value
    return value

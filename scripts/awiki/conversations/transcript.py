"""Rendering a conversation's transcript, and updating one that is already in the vault."""

from awiki.conversations.conversation import ASSISTANT, FILE, NOTE, USER
from awiki.conversations.drafts import Block, Draft
from awiki.core import dates, files
from awiki.markdown import escape, frontmatter, links, names
from awiki.markdown.note import Note
from awiki.vault.vault import Vault

_MAX_TITLE_CHARS = 72
_MIN_TITLE_CHARS = 12
_PARENT_PREFIX = "Continues "


def list_excerpts(draft: Draft, kind: str) -> list[str]:
    """Return the excerpts of the turns of `kind`. Subagents' turns are included only for FILE."""
    return [
        block.excerpt
        for block in draft.blocks
        if block.kind == kind and (kind == FILE or not block.subagent)
    ]


def truncate_text(text: str, max_chars: int) -> str:
    """Return `text` on one line, truncated to `max_chars` at a word boundary, with an ellipsis."""
    text = " ".join(text.split())
    if len(text) <= max_chars:
        return text
    return text[: max(text.rfind(" ", 0, max_chars), max_chars // 2)].rstrip(" ,;:.") + "…"


def select_request(prompts: list[str]) -> str:
    """Return the first of `prompts` that is longer than `hi` or `continue`, or else the first."""
    return next((text for text in prompts if len(text) >= _MIN_TITLE_CHARS), prompts[0])


def _derive_title(draft: Draft) -> str:
    """Return the start of the request, as the title of a `draft` that has none from its host."""
    excerpts = list_excerpts(draft, USER) or list_excerpts(draft, ASSISTANT) or ["Conversation"]
    request = select_request(excerpts)
    first_line = request.strip().partition("\n")[0]
    title = first_line if len(first_line) >= _MIN_TITLE_CHARS else request
    return truncate_text(title, _MAX_TITLE_CHARS)


def replace_surrogates(text: str) -> str:
    """Return `text` with `?` for each lone surrogate, which a host leaves by splitting an emoji."""
    return text.encode(errors="replace").decode()


def escape_property_links(text: str) -> str:
    """Return `text` as a property value that Obsidian does not resolve as a link."""
    text = replace_surrogates(text)
    return text.replace("[", "(").replace("]", ")") if "[[" in text or "](" in text else text


def format_full_link(vault: Vault, path: str, text: str) -> str:
    """Return a link to `path` that displays `text`, in the link style of `vault`.

    The target is the full path, because several directories may have a note of the same name.
    """
    is_markdown = bool(vault.get_obsidian_settings("app").get("useMarkdownLinks"))
    target = path if is_markdown else names.strip_md_suffix(path)
    return links.format_link(target, text, markdown=is_markdown)


def build_properties(draft: Draft) -> dict[str, object]:
    """Return the frontmatter that the transcript and the summary page of `draft` share."""
    times = [block.time for block in draft.blocks if block.time] or [""]
    labels = {
        "title": draft.title or _derive_title(draft),
        "type": "conversation",
        "agent": draft.agent,
        "session_id": draft.id,
        "project": draft.project,
        "branch": draft.branch,
        "parent_session": draft.parent_id,
    }
    return {
        **{key: escape_property_links(value) for key, value in labels.items()},
        "started": min(times),
        "ended": max(times),
        "turns": len(_list_visible_blocks(draft)),
        "private": draft.private or None,
    }


def build_progress_properties(draft: Draft) -> dict[str, object]:
    """Return the non-empty properties of `draft` that change as the conversation continues."""
    properties = build_properties(draft)
    keys = ("ended", "turns", "parent_session", "private")
    return {key: properties[key] for key in keys if properties[key]}


def format_turn_heading(heading: str, *details: str) -> str:
    """Return the Markdown `heading` followed by the non-empty `details`, such as the time."""
    return " · ".join(filter(None, (heading, *details)))


def render_transcript(draft: Draft, parent_link: str = "") -> str:
    """Return the text of a new transcript for `draft`. It is also a valid bundle."""
    body = _render_body(draft, parent_link)
    return frontmatter.compose_note(
        {**build_properties(draft), "render_hash": _hash_body(body)}, body
    )


def update_transcript(note: Note, draft: Draft, parent_link: str) -> str:
    """Return the text of the transcript `note` with the new turns of `draft`.

    The body is rendered again only if that loses nothing. If a user edited it, another program
    wrote it, or the host has dropped turns, the new turns are appended instead.
    """
    if draft.private and not note.is_private:
        note = Note(note.path, frontmatter.update_properties(note.text, {"private": True}))
    turns_property = note.get_property_text("turns")
    stored_count = int(turns_property) if turns_property.isdecimal() else 0
    blocks, body = _list_visible_blocks(draft), _render_body(draft, parent_link)
    is_unedited = note.get_property_text("render_hash") == note.render_hash
    # A fork drops its copy of the history once its parent has been stored.
    has_new_parent = draft.parent_id not in ("", note.get_property_text("parent_session"))
    paragraphs = set(note.body.replace("\r\n", "\n").strip("\n").split("\n\n"))
    changes = build_progress_properties(draft)
    if is_unedited and (
        has_new_parent or (len(blocks) >= stored_count and _has_all_paragraphs(body, paragraphs))
    ):
        if (body_hash := _hash_body(body)) == note.render_hash:
            return note.text
        text = frontmatter.update_properties(note.text, {**changes, "render_hash": body_hash})
        return text[: frontmatter.find_offsets(text)[2]] + files.match_line_endings(
            f"\n{body}", text
        )
    ended = note.get_property_text("ended")
    if dates.parse_iso_time(ended) and _has_timestamps(blocks):
        # agent-wiki-kb truncates `ended` to whole seconds.
        end_time = dates.parse_iso_time(ended) + (0 if "." in ended else 0.9995)
        new_blocks = [block for block in blocks if dates.parse_iso_time(block.time) > end_time]
    else:
        new_blocks = [
            block for block in blocks if not paragraphs.issuperset(block.markdown.split("\n\n"))
        ]
        # Text that a user deleted is also absent from `paragraphs`, and must not be restored.
        if not is_unedited and len(blocks) >= stored_count and len(new_blocks) < len(blocks):
            new_blocks = blocks[stored_count:]
    if not new_blocks:
        return note.text
    addition = files.match_line_endings(f"\n\n{_render_sections(new_blocks)}", note.text)
    text = note.text.rstrip("\r\n") + addition
    changes["turns"] = stored_count + len(new_blocks)
    if is_unedited:
        changes["render_hash"] = Note("", text).render_hash
    return frontmatter.update_properties(text, changes)


def _has_all_paragraphs(body: str, paragraphs: set[str]) -> bool:
    """Return whether `body` contains all `paragraphs`. One stored incomplete may have grown."""
    unmatched = paragraphs.difference(body.rstrip("\n").split("\n\n"))
    return all(text.startswith(_PARENT_PREFIX) or text.rstrip("`\n") in body for text in unmatched)


def _list_visible_blocks(draft: Draft) -> list[Block]:
    return [block for block in draft.blocks if block.markdown]


def _has_timestamps(blocks: list[Block]) -> bool:
    """Return whether the times of `blocks` differ. They are equal if the host records none."""
    return any(block.time != blocks[0].time for block in blocks)


def _hash_body(body: str) -> str:
    return Note("", f"\n{body}").render_hash


def _render_body(draft: Draft, parent_link: str) -> str:
    text = replace_surrogates(_render_sections(_list_visible_blocks(draft)))
    return f"{_PARENT_PREFIX}{parent_link}.\n\n{text}" if parent_link else text


def _render_sections(blocks: list[Block]) -> str:
    paragraphs = []
    speaker = subagent = ""
    has_timestamps = _has_timestamps(blocks)
    for block in blocks:
        if block.subagent != subagent:
            speaker, subagent = "", block.subagent
            paragraphs.append(f"## subagent {escape.escape_line(subagent)}")
        if block.kind == USER or (speaker != ASSISTANT and block.kind != NOTE):
            speaker = USER if block.kind == USER else ASSISTANT
            subagent_heading = "### task" if speaker == USER else "### work"
            heading = subagent_heading if subagent else f"## {speaker}"
            timestamp = f"{block.time[:10]} {block.time[11:16]}" if has_timestamps else ""
            paragraphs.append(format_turn_heading(heading, timestamp))
        paragraphs.append(block.markdown)
    return "\n\n".join(paragraphs).strip() + "\n"

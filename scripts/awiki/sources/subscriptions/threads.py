"""Converting X posts to Markdown, and appending them to one note per thread."""

import html
import re
from datetime import datetime
from typing import Any

from awiki.core import files, redaction, templates
from awiki.core.errors import FormatError
from awiki.core.record import Record
from awiki.markdown import escape, frontmatter, names
from awiki.markdown.note import Note
from awiki.pages import placement
from awiki.sources.subscriptions import note_lookup
from awiki.vault import layout
from awiki.vault.transaction import Transaction
from awiki.vault.vault import Vault

# `exclude=replies` would also drop the author's self-replies, and all but the last 800 posts.
TIMELINE_QUERY = {
    "max_results": "100",
    "exclude": "retweets",
    "tweet.fields": "author_id,conversation_id,created_at,entities,in_reply_to_user_id,"
    "note_tweet,referenced_tweets",
    "expansions": "referenced_tweets.id,referenced_tweets.id.author_id",
}
# The same in the names of specification 2.167. It is the second choice, because it has no expansion
# for the author of a quoted post.
RENAMED_TIMELINE_QUERY = {
    "max_results": "100",
    "exclude": "retweets",
    "post.fields": "conversation_id,created_at,entities,note_post",
    "expansions": "author_id,in_reply_to_user_id,referenced_posts",
}
_MAX_EXCERPT_CHARS = 70


class Post(Record):
    """A converted post. The field names are keys in the account's state file.

    `thread` is the id of the conversation's first post, `opening` is an excerpt for the title, and
    `markdown` is the post's complete section in the thread note.
    """

    id: int
    thread: int
    day: str
    opening: str
    markdown: str


def get_post_url(username: str, post_id: int) -> str:
    return f"https://x.com/{username}/status/{post_id}"


def parse_timeline_page(page: dict[str, Any], username: str, user_id: str) -> list[Post]:
    """Return the original posts, quotes and self-replies of `user_id` in the response `page`."""
    includes = page.get("includes", {})
    included_posts = {
        post["id"]: post for post in includes.get("posts") or includes.get("tweets", [])
    }
    usernames = {author["id"]: author["username"] for author in includes.get("users", [])}
    parsed_posts = []
    for post in page.get("data", []):
        references = post.get("referenced_posts") or post.get("referenced_tweets", [])
        referenced_ids = {item["type"]: item["id"] for item in references}
        is_reply_to_other = (
            "replied_to" in referenced_ids and post.get("in_reply_to_user_id") != user_id
        )
        if referenced_ids.keys() & {"retweeted", "reposted"} or is_reply_to_other:
            continue
        text, post_id = _extract_post_text(post), int(post["id"])
        blocks = [escape.escape_markdown(text)]
        if quoted := included_posts.get(referenced_ids.get("quoted")):
            blocks.append(_format_quote(quoted, usernames.get(quoted.get("author_id"), "")))
        created_at = datetime.fromisoformat(post["created_at"])
        version_ids = post.get("edit_history_post_ids") or post.get("edit_history_tweet_ids", [])
        is_edited = len(version_ids) > 1
        section = templates.render_template(
            "followed/post.md",
            when=f"{created_at:%Y-%m-%d %H:%M} UTC" + " (edited)" * is_edited,
            text="\n\n".join(blocks),
            url=get_post_url(username, post_id),
        )
        thread_id, date = int(post.get("conversation_id", post_id)), f"{created_at:%Y-%m-%d}"
        parsed_posts.append(Post(post_id, thread_id, date, _make_excerpt(text), section))
    return parsed_posts


def _extract_post_text(post: dict[str, Any]) -> str:
    """Return the full, redacted text of `post`, with entities decoded and t.co links expanded.

    X truncates the `text` of a long post and puts the full text in `note_post`, formerly
    `note_tweet`. It escapes &, < and >, and shortens every link.
    """
    content = post.get("note_post") or post.get("note_tweet") or post
    url_entities = content.get("entities", {}).get("urls", [])
    full_urls = {entity["url"]: entity.get("expanded_url") for entity in url_entities}
    text = re.sub("&(?:amp|lt|gt);", lambda match: html.unescape(match[0]), content["text"])
    text = re.sub(r"https?://t\.co/\w+", lambda match: full_urls.get(match[0]) or match[0], text)
    return redaction.redact_secrets(text.replace("\0", "").encode(errors="replace").decode())[0]


def _make_excerpt(text: str) -> str:
    """Return `text` without URLs, truncated at a word boundary to `_MAX_EXCERPT_CHARS`."""
    text = " ".join(escape.escape_templater_tags(re.sub(r"https?://\S+", "", text)).split())
    is_too_long = len(text) > _MAX_EXCERPT_CHARS
    return text[:_MAX_EXCERPT_CHARS].rsplit(" ", 1)[0] + "…" if is_too_long else text


def _format_quote(post: dict[str, Any], username: str) -> str:
    username = re.sub(r"\W", "", username) or "unknown"
    text = "> " + escape.escape_line(_extract_post_text(post))
    url = get_post_url(username, int(post["id"]))
    return templates.render_template(
        "followed/quote.md", author=username, url=url, text=text
    ).rstrip()


_THREAD_ID_PROPERTY = "thread_id"
_LAST_POST_PROPERTY = "last_post"


def get_thread_directory(vault: Vault, username: str) -> str:
    return vault.get_managed_path(f"{layout.THREADS_DIRECTORY}/{username}")


def find_thread_notes(vault: Vault, username: str) -> dict[str, str]:
    """Return the note paths of the threads of `username`, keyed by thread id."""
    directory = get_thread_directory(vault, username)
    return note_lookup.find_tracked_notes(vault, _THREAD_ID_PROPERTY, username, directory)


def get_last_post_id(note: Note) -> int:
    """Return the id of the last post stored in the thread `note`, or 0 if none is recorded."""
    value = note.get_property_text(_LAST_POST_PROPERTY)
    return int(value) if value.isdecimal() else 0


def store_posts(transaction: Transaction, username: str, fetched: list[Post]) -> list[Post]:
    """Append the `fetched` posts to their thread notes, and return those not already stored."""
    vault = transaction.vault
    posts_by_thread: dict[int, list[Post]] = {}
    for _, post in sorted({post.id: post for post in fetched}.items()):
        posts_by_thread.setdefault(post.thread, []).append(post)
    directory, note_paths = (
        get_thread_directory(vault, username),
        find_thread_notes(vault, username),
    )
    allocator, added = placement.PathAllocator(vault), []
    for thread_id, thread_posts in posts_by_thread.items():
        if path := note_paths.get(str(thread_id)):
            note = Note(path, transaction.read_text(path))
            added += _append_posts(transaction, note, username, thread_posts)
        else:
            name = names.make_slug(f"{username} {thread_posts[0].day} {thread_id}")
            path = allocator.allocate_path(directory, name)
            transaction.create_file(path, _format_thread_note(username, thread_posts))
            added += thread_posts
    if added:
        transaction.append_log(f"@{username}", directory)
    return added


def _format_thread_note(username: str, thread_posts: list[Post]) -> str:
    first, last = thread_posts[0], thread_posts[-1]
    properties = {
        "title": f"@{username}: {first.opening or first.day}",
        "type": layout.THREAD,
        "author": f"@{username}",
        "created": first.day,
        "updated": last.day,
        "source_url": get_post_url(username, first.id),
        _THREAD_ID_PROPERTY: f"{username}/{first.thread}",
        _LAST_POST_PROPERTY: str(last.id),
    }
    return frontmatter.compose_note(properties, "\n".join(post.markdown for post in thread_posts))


def _append_posts(
    transaction: Transaction, note: Note, username: str, thread_posts: list[Post]
) -> list[Post]:
    """Append the `thread_posts` that `note` does not contain yet, and return them."""
    if note.parse_error:
        raise FormatError(f"{note.path} has {note.parse_error}; fix them first")
    last_id = get_last_post_id(note)
    new_posts = [
        post
        for post in thread_posts
        if post.id > last_id and f"({get_post_url(username, post.id)})" not in note.body
    ]
    if new_posts:
        separator = "" if note.text.endswith("\n") else "\n"
        sections = separator + "".join(f"\n{post.markdown}" for post in new_posts)
        text = note.text + files.match_line_endings(sections, note.text)
        changes = {"updated": new_posts[-1].day, _LAST_POST_PROPERTY: str(new_posts[-1].id)}
        transaction.write_file(note.path, frontmatter.update_properties(text, changes))
    return new_posts

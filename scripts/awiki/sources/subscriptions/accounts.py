"""Followed X accounts: incremental timeline updates, and the `follow` operations."""

import json
import re

from awiki.core import files
from awiki.core.errors import AwikiError, ConflictError, UsageError, issue_notice
from awiki.core.record import Record
from awiki.index import entries
from awiki.markdown import names
from awiki.sources.subscriptions import registry, threads, x_api
from awiki.vault import layout
from awiki.vault.transaction import Transaction, retry_on_conflict
from awiki.vault.vault import Vault

# X's rate limit window is 15 minutes. A background run waits less, because it has other tasks.
_RATE_LIMIT_TIMEOUT_SECONDS = 16 * 60
_BACKGROUND_RATE_LIMIT_TIMEOUT_SECONDS = 60
# X serves an account's last 3,200 posts, and a page may have fewer than `max_results`.
_MAX_TIMELINE_PAGES = 200
# X charges for each post, so the first update of an account stops after this many.
_FIRST_UPDATE_POST_COUNT = 100


class _TimelineState(Record):
    """The progress of an account's update. The field names are keys in its state file.

    `user` is the account's numeric id. All posts up to the id `since` are stored, and `newest` is
    the highest id fetched. Pages arrive newest first, so the `waiting` posts are stored only when
    there is no `next_page` token; an interrupted update therefore leaves no gap.
    """

    user: str
    since: int
    newest: int
    next_page: str
    waiting: list[threads.Post]


def get_username(subscription: registry.Subscription) -> str:
    return subscription.location.removeprefix("@")


def update_account(
    vault: Vault, subscription: registry.Subscription, options: registry.UpdateOptions
) -> registry.UpdateResult:
    """Fetch and store the new posts of `subscription`.

    With `options.full`, the whole timeline is read again, which recreates deleted thread notes.
    """
    timeout = (
        _BACKGROUND_RATE_LIMIT_TIMEOUT_SECONDS
        if options.background
        else _RATE_LIMIT_TIMEOUT_SECONDS
    )
    client = x_api.XClient(vault.get_setting("follow.api_url"), timeout)
    username, state_path = get_username(subscription), registry.get_state_path(vault, subscription)
    state = _load_state(state_path) or _make_state("", _find_last_stored_id(vault, username))
    if options.full:
        state = _make_state(state.user, 0)
    is_first_update = not (options.full or state.since or state.next_page)
    try:
        _fetch_timeline(client, username, state, state_path, is_first_update)
    except KeyError, TypeError, ValueError, AttributeError:
        raise AwikiError("the X API response is not in the documented format") from None

    def run_transaction() -> registry.UpdateResult:
        with Transaction(vault, "follow", background=options.background) as transaction:
            added = threads.store_posts(transaction, username, state.waiting)
            post_ids = [str(post.id) for post in added]
            return registry.UpdateResult(subscription.id, post_ids, transaction.changed_paths)

    result = registry.UpdateResult(subscription.id, [], [])
    if state.waiting:
        result = retry_on_conflict(run_transaction)
    _save_state(state_path, _make_state(state.user, max(state.since, state.newest)))
    return result


def _fetch_timeline(
    client: x_api.XClient,
    username: str,
    state: _TimelineState,
    state_path: str,
    is_first_update: bool,
) -> None:
    """Fetch the remaining timeline pages into `state`, or only the newest if `is_first_update`.

    `state` is saved to `state_path` between pages, because X charges for every post fetched.
    """
    if not state.user:
        state.user = str(
            int(client.fetch_json(f"/2/users/by/username/{username}", {})["data"]["id"])
        )
        _save_state(state_path, state)
    path, base_query, post_count = f"/2/users/{state.user}/tweets", threads.TIMELINE_QUERY, 0
    for _ in range(_MAX_TIMELINE_PAGES):
        query = {"since_id": str(state.since)} if state.since else {}
        query |= {"pagination_token": state.next_page} if state.next_page else {}
        try:
            page = client.fetch_json(path, base_query | query)
        except x_api.InvalidRequestError:
            base_query = threads.RENAMED_TIMELINE_QUERY
            page = client.fetch_json(path, base_query | query)
        post_count += len(page.get("data", []))
        state.waiting += threads.parse_timeline_page(page, username, state.user)
        state.newest = max([state.newest, *(int(post["id"]) for post in page.get("data", []))])
        state.next_page = str(page.get("meta", {}).get("next_token") or "")
        if not state.next_page:
            return
        if is_first_update and post_count >= _FIRST_UPDATE_POST_COUNT:
            issue_notice(
                f"read the newest {post_count} posts of @{username}; X charges for each, "
                f"and `awiki follow update @{username} --full` reads up to 3,200"
            )
            return
        _save_state(state_path, state)
    raise AwikiError(f"the timeline of @{username} did not end within {_MAX_TIMELINE_PAGES} pages")


def _find_last_stored_id(vault: Vault, username: str) -> int:
    """Return the highest post id in the notes of `username`, to resume without a state file."""
    note_paths = threads.find_thread_notes(vault, username).values()
    thread_notes = (entries.load_note(vault.root, path)[0] for path in note_paths)
    return max(map(threads.get_last_post_id, thread_notes), default=0)


def _make_state(user_id: str, since_id: int) -> _TimelineState:
    return _TimelineState(user=user_id, since=since_id, newest=0, next_page="", waiting=[])


def _load_state(state_path: str) -> _TimelineState | None:
    try:
        fields = json.loads(files.read_bytes(state_path) or b"")
    except ValueError:
        return None
    pending_posts = [threads.Post.from_dict(post) for post in fields["waiting"]]
    return _TimelineState.from_dict(fields).copy_with(waiting=pending_posts)


def _save_state(state_path: str, state: _TimelineState) -> None:
    files.write_private_file(state_path, json.dumps(state, default=Record.as_dict).encode())


_HANDLE_PATTERN = r"(?ai)(?:@|(?:https?://)?(?:www\.)?(?:x|twitter)\.com/)?(\w{1,15})/?"


class Account(Record):
    """`folder` is the directory for new thread notes, and `threads` is the number of notes."""

    id: str
    handle: str
    folder: str
    threads: int


def normalize_handle(handle: str) -> str:
    """Return `handle`, which may be a profile URL, in the registry's form: lowercase `@name`."""
    match = re.fullmatch(_HANDLE_PATTERN, handle.strip())
    if not match:
        raise UsageError("a handle is up to 15 letters, digits and underscores, as in @XDevelopers")
    return f"@{match[1].lower()}"


def follow_account(vault: Vault, handle: str) -> Account:
    """Register the account `handle`. No posts are fetched until the next update."""
    handle = normalize_handle(handle)
    # Two handles may differ only in their underscores, which a slug would drop.
    id = names.make_slug("x " + handle.replace("_", " u "))
    subscription = registry.Subscription(id, registry.ACCOUNT_KIND, handle, {})
    registry.check_vault_initialized(vault)
    if layout.THREADS_DIRECTORY in vault.get_setting("topics"):
        raise ConflictError(
            f"posts are stored in {layout.THREADS_DIRECTORY}/; rename the topic with that name"
        )
    registry.add_subscription(vault, subscription)
    return _describe_account(vault, subscription)


def unfollow_account(vault: Vault, handle: str) -> Account:
    """Unregister the account `handle`. Its thread notes are not deleted."""
    subscription = registry.get_subscription(vault, registry.ACCOUNT_KIND, normalize_handle(handle))
    registry.remove_subscription(vault, subscription)
    return _describe_account(vault, subscription)


def list_followed_accounts(vault: Vault) -> list[Account]:
    """Return the followed accounts."""
    subscriptions = registry.list_subscriptions(vault, registry.ACCOUNT_KIND)
    return [_describe_account(vault, subscription) for subscription in subscriptions]


def _describe_account(vault: Vault, subscription: registry.Subscription) -> Account:
    username = get_username(subscription)
    thread_count = len(threads.find_thread_notes(vault, username))
    directory = threads.get_thread_directory(vault, username)
    return Account(subscription.id, subscription.location, directory, thread_count)

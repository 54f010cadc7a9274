"""The sink protocol, and the names and stored formats that installed versions depend on."""

import fnmatch
import marshal
import re
import zlib
from pathlib import Path

from awiki import Wiki
from awiki.api.remote_sink import RemoteSink
from awiki.conversations import sinks, sync_state
from awiki.conversations.reports import CREATED, StoreResult
from awiki.conversations.sync import run_sync
from awiki.core.errors import AwikiError
from awiki.vault import conversation_layout
from awiki.vault.registry import VaultConfig
from awiki.vault.vault import Vault
from conversations import Chat

URL = "https://wiki.example"


class RecordingSink(RemoteSink):
    """A sink that records drafts instead of sending them, and fails for `failing_id`."""

    def __init__(self, failing_id=""):
        super().__init__(VaultConfig("remote", "", URL))
        self.received_ids = []
        self._failing_id = failing_id

    def store_batch(self, drafts):
        return sinks.store_each(self._record_draft, drafts)

    def _record_draft(self, draft):
        self.received_ids.append(draft.id)
        if draft.id == self._failing_id:
            raise AwikiError("the server is unavailable")
        return StoreResult(draft.agent, draft.id, CREATED, draft.name, "")


def test_failed_conversation_is_reported_and_retried_alone(home):
    failing_chat = Chat(home, "s1").add_exchange()
    Chat(home, "s2").add_exchange()
    report = run_sync(RecordingSink(failing_id="s1"))
    assert [result.session_id for result in report.filed] == ["s2"]
    assert [problem.place for problem in report.problems] == [str(failing_chat.path)]
    sink = RecordingSink()
    assert run_sync(sink).unchanged == 1
    assert sink.received_ids == ["s1"]


def test_remote_sync_state_has_path_of_version_0_1_and_creates_no_vault(home):
    Chat(home).add_exchange()
    run_sync(RecordingSink())
    # Version 0.1.0 kept this state in the state directory of an empty vault at `vault_id`.
    vault_id = Path(conversation_layout.get_remote_vault_id(URL))
    assert vault_id.parent == home.resolve() / ".local/state/awiki/remotes"
    assert vault_id.name == "65d029324f12079a"
    assert Path(Vault(str(vault_id)).state_dir, "sync/stamps").is_file()
    assert not vault_id.exists()


def test_sync_state_tables_have_stable_names_and_keys(cli, vault, home):
    chat = Chat(home).add_exchange()
    cli("sync")
    directory = Path(Wiki().vault.state_dir, "sync")
    key = f"claude\t{chat.path}\ts1"
    checkpoint = marshal.loads((directory / "stamps").read_bytes())[1][key]
    assert list(checkpoint) == ["stamp", "under", "outcome", "folders", "version"]
    assert checkpoint["outcome"] == sync_state.STORED == "filed"
    fingerprints = marshal.loads((directory / "marks").read_bytes())[1]
    created_time, stored_key, prompts, turns = fingerprints["s1"]
    assert (created_time, stored_key) == ("2026-03-01T10:01:00.000Z", key)
    assert (len(prompts), len(turns)) == (1, 2)


def test_page_suffix_is_stable_and_matches_its_glob_and_regex():
    for name in (f"aider-a{number}" for number in range(300)):
        suffix = conversation_layout.format_page_suffix(name)
        assert suffix == f"-chat-{zlib.crc32(name.encode()) >> 8:06x}.md"
        assert fnmatch.fnmatchcase(suffix, conversation_layout.PAGE_SUFFIX_GLOB)
        assert re.fullmatch(conversation_layout.PAGE_SUFFIX_REGEX, suffix)
    assert not re.fullmatch(conversation_layout.PAGE_SUFFIX_REGEX, "-chat-796124xmd")

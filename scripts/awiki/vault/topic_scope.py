"""The part of a vault that exists for a token that is limited to some topics."""

import posixpath

from awiki.core.record import Record
from awiki.markdown import names

_MERGE_BASE_DIRECTORIES = (".merge/rendered", ".merge/fetched")
_SIDECAR_SUFFIX = ".meta.yaml"


class TopicScope(Record):
    """The files of `topics`. `awiki.index.topic_view` computes it from the whole vault's index.

    `managed_prefix` is the managed directory followed by `/`, or "". `source_keys` has the
    `get_source_key` of each file in `raw/` that a page of `topics` was rendered from, and
    `private_paths` are the private notes of `topics`.
    """

    topics: tuple[str, ...]
    managed_prefix: str
    source_keys: frozenset[str] = frozenset()
    private_paths: frozenset[str] = frozenset()

    @property
    def fingerprint(self) -> str:
        """A value that changes whenever the index of this scope must be rebuilt."""
        return repr((self.topics, sorted(self.source_keys), sorted(self.private_paths)))

    def filter_topics(self, declared_topics: list[str]) -> list[str]:
        """Return those of `declared_topics` that are in scope, then the other `topics`."""
        topics = [topic for topic in declared_topics if self.is_topic_path(f"{topic}/_")]
        keys = set(map(names.normalize_name, topics))
        return topics + [topic for topic in self.topics if names.normalize_name(topic) not in keys]

    def has_file(self, path: str) -> bool:
        """Return whether `path` is in one of `topics`, or is a source of one of their pages."""
        if self.is_raw_path(path):
            return self._get_source_key(path) in self.source_keys
        return self.is_topic_path(path)

    def is_topic_path(self, path: str) -> bool:
        """Return whether `path` is below the directory of one of `topics`."""
        directory = posixpath.dirname(self._strip_managed_prefix(path))
        return any(names.is_within(directory, topic) for topic in self.topics)

    def is_raw_path(self, path: str) -> bool:
        return names.is_within(posixpath.dirname(path), f"{self.managed_prefix}raw")

    def can_contain_files(self, directory: str) -> bool:
        """Return whether `has_file` can be true for a path below `directory`."""
        topic_directories = (
            prefix + topic for topic in self.topics for prefix in ("", self.managed_prefix)
        )
        raw_directory = f"{self.managed_prefix}raw"
        return (
            self.is_topic_path(f"{directory}/_")
            or any(names.is_within(path, directory) for path in (*topic_directories, raw_directory))
            or names.is_within(directory, f"{raw_directory}/assets")
        )

    def _strip_managed_prefix(self, path: str) -> str:
        return names.normalize_name(path).removeprefix(names.normalize_name(self.managed_prefix))

    def _get_source_key(self, path: str) -> str:
        return get_source_key(self._strip_managed_prefix(path).removeprefix("raw/"))


def get_source_key(path: str) -> str:
    """Return the key that a raw file shares with its sidecar, merge bases and images.

    `path` is normalized, and relative to `raw/`.
    """
    directory, name = posixpath.split(path)
    if not directory or directory in _MERGE_BASE_DIRECTORIES:
        is_sidecar = name.endswith(_SIDECAR_SUFFIX)
        return name.removesuffix(_SIDECAR_SUFFIX) if is_sidecar else posixpath.splitext(name)[0]
    return directory.removeprefix("assets/") if directory.startswith("assets/") else path

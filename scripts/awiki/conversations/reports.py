"""The results of storing conversations."""

from awiki.core.record import Record

CREATED, UPDATED, UNCHANGED, DELETED = "created", "updated", "unchanged", "deleted"


class StoreResult(Record):
    """The result of storing one conversation.

    `path` is the summary page and `raw` the transcript. Either is "" if a user deleted that file.
    """

    agent: str
    session_id: str
    action: str
    path: str
    raw: str

    path_fields = ("path", "raw")

    @property
    def is_modified(self) -> bool:
        return self.action in (CREATED, UPDATED)


class SyncProblem(Record):
    """A warning from a sync. `place` is the path of the file that could not be read in full."""

    source: str
    place: str
    message: str


class SyncReport(Record):
    """The result of a sync.

    `filed` lists the conversations that were created or updated. The others are only counted;
    `waiting` counts those that were skipped because they are still live.
    """

    filed: list[StoreResult]
    problems: list[SyncProblem]
    unchanged: int = 0
    waiting: int = 0
    excluded: int = 0

    def add_result(self, result: StoreResult) -> None:
        if result.is_modified:
            self.filed.append(result)
        else:
            self.unchanged += 1

    def add_problem(self, source: str, path: str, problem: str | Exception) -> None:
        message = problem if isinstance(problem, str) else format_error(problem)
        self.problems.append(SyncProblem(source, path, message))


def format_error(error: Exception) -> str:
    """Return the message of `error`, without the errno and file name of an OSError."""
    return str(getattr(error, "strerror", None) or error)

"""The options of scheduled runs."""

from awiki.core.record import Record

# The tasks that run only if their flag is passed, each with the help text of that flag.
OPTIONAL_TASKS = {
    "sync": "store conversations every hour",
    "worker": "run the background jobs every hour",
    "janitor": "run the janitor daily",
    "followed": "update what the vault follows daily",
}


class ScheduleOptions(Record):
    """`fix` applies lint's fixes. `extras` names the enabled `OPTIONAL_TASKS`."""

    fix: bool
    extras: tuple[str, ...] = ()

    @property
    def arguments(self) -> list[str]:
        """The equivalent command-line flags."""
        return [*["--fix"] * self.fix, *(f"--{name}" for name in self.extras)]

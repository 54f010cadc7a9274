"""Set awiki up: the command, a vault, and skills and hooks for each agent found.

Run it again to upgrade. With --profile or --hermes-home, or with --agent and a vault other than
your default one, the vault becomes that agent's own and the default stays.
"""

from awiki.cli import dispatch, host_options, installer_steps
from awiki.cli.command import Arguments, Parser
from awiki.core import app_directories, platform
from awiki.core.errors import UsageError
from awiki.hosts import hooks, skills
from awiki.maintenance.setup import bundle, environment, launcher

parser = Parser("install", __doc__, "./install.sh --vault ~/wiki", json=False)
parser.prog = "install.cmd" if platform.IS_WINDOWS else "./install.sh"
host_options.add_host_options(parser)
parser.add_argument("--scope", choices=skills.SCOPES, default="user", help="where skills go")
parser.add_argument("--config-path", metavar="P", help=host_options.CONFIG_PATH_HELP)
_hooks_group = parser.add_mutually_exclusive_group()
_hooks_group.add_argument("--no-hooks", action="store_true", help="install skills but no hooks")
_hooks_group.add_argument("--only", choices=hooks.PARTS, help=host_options.ONLY_HELP)
_hooks_group.add_argument(
    "--sweep", action="store_true", help="store conversations even in an adopted or synced vault"
)
parser.add_argument("--schedule", action="store_true", help="check the vault daily")
parser.add_argument("--semantic", action="store_true", help="rerank results with a transformer")
parser.add_argument("--server", action="store_true", help="add what `ui`, `mcp` and `serve` need")
parser.add_argument("--office", action="store_true", help="ingest Word, PowerPoint and Excel files")
_mode_group = parser.add_mutually_exclusive_group()
_mode_group.add_argument(
    "--uninstall", action="store_true", help="remove awiki; notes are not touched"
)
_mode_group.add_argument("--bundle", metavar="DIR", help="only write self-contained skills to DIR")


@parser.define_main
def main(args: Arguments) -> int:
    if args.bundle is not None:
        return _run_bundle(args)
    if args.uninstall:
        return _run_uninstall(args)
    environment.check_sqlite()
    return installer_steps.Installer(args).run_steps()


def _run_bundle(args: Arguments) -> int:
    if not args.bundle:
        raise UsageError("--bundle needs a directory")
    for directory in bundle.write_bundle(
        app_directories.expand_path(args.bundle), dry_run=args.dry_run
    ):
        print("Would write" if args.dry_run else "Wrote", directory)
    print("Copy them together into an agent's skill directory. They need Python and PyYAML.")
    return 0


def _run_uninstall(args: Arguments) -> int:
    """Uninstall with the clone's commands, which work even if the installation is broken."""
    environment.add_site_packages_to_path()
    host_arguments = host_options.build_host_arguments(args)
    dry_run_option = ["--dry-run"] if args.dry_run else []
    config_option = ["--config-path", args.config_path] if args.config_path else []
    only_option = ["--only", args.only] if args.only else []
    exit_status = dispatch.main(
        ["hook", "uninstall", *host_arguments, *config_option, *only_option, *dry_run_option]
    )
    if only_option or config_option:
        return exit_status
    exit_status |= dispatch.main(
        ["skills", "uninstall", *host_arguments, "--scope", args.scope, *dry_run_option]
    )
    if args.scope == "user":
        exit_status |= dispatch.main(["mcp", "uninstall", *host_arguments, *dry_run_option])
    if host_arguments or args.scope != "user":
        return exit_status
    if exit_status:
        print("The awiki command was kept, as hosts still call it; fix the errors and retry.")
        return exit_status
    exit_status = dispatch.main(["schedule", "uninstall", *dry_run_option])
    for path in launcher.list_installed_paths():
        print("Would remove" if args.dry_run else "Removing", path)
    if not args.dry_run:
        launcher.remove_installation()
    print(
        f"Your notes stay, as do {app_directories.get_config_directory()} "
        f"and {app_directories.get_state_directory()}."
    )
    return exit_status

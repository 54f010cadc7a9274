"""The options with which `skills`, `hook`, `mcp` and the installer select hosts."""

import argparse
import os
from collections.abc import Callable, Iterable
from typing import TextIO

from awiki.cli.command import Arguments
from awiki.cli.output import ask_confirmation, print_warning
from awiki.core.errors import AwikiError, describe_error
from awiki.hosts import hermes, registry
from awiki.hosts.host import Host
from awiki.hosts.mcp_clients import McpClient
from awiki.vault import sync_services
from awiki.vault.loader import open_vault, select_vaults
from awiki.vault.vault import Vault

ONLY_HELP = "only the hooks that offer pages (context), or that store conversations (sweep)"
CONFIG_PATH_HELP = "the agent's hook file, if not the default"


def add_host_options(parser: argparse.ArgumentParser, *extra_agents: str) -> None:
    """Add the host options to `parser`. `--agent` accepts every host and `extra_agents`."""
    agents = [*registry.HOST_NAMES, *extra_agents]
    parser.add_argument(
        "--agent",
        action="append",
        default=[],
        choices=agents,
        metavar="A",
        help=f"{', '.join(agents)}; repeat for several (default: every agent found)",
    )
    hermes_group = parser.add_mutually_exclusive_group()
    hermes_group.add_argument("--profile", metavar="NAME", help="a Hermes profile")
    hermes_group.add_argument("--hermes-home", metavar="PATH", help="a Hermes home directory")
    parser.add_argument("--dry-run", action="store_true", help="show what would change")


def get_hermes_home(args: Arguments) -> str | None:
    """Return the directory that `--profile` or `--hermes-home` selects, or None without either."""
    return hermes.resolve_profile_home(args.profile, args.hermes_home)


def build_host_arguments(args: Arguments) -> list[str]:
    """Return the options that make another command select the same hosts as `args`."""
    home = get_hermes_home(args)
    return [f"--agent={name}" for name in args.agent] + ([f"--hermes-home={home}"] if home else [])


def resolve_vault_option(args: Arguments) -> str | None:
    """Validate `--vault`, and return it in a form that is independent of the current directory."""
    if not args.vault:
        return None
    if select_vaults(args.vault)[0].url:
        return str(args.vault)
    root = open_vault(args.vault).root
    is_path = os.path.dirname(args.vault) or os.path.isdir(args.vault)
    return root if is_path else str(args.vault)


def find_vault_root(vault: str | None) -> str:
    """Return the root of `vault` (None: the default vault), or "" if it cannot be opened."""
    try:
        return open_vault(vault).root
    except AwikiError:
        return ""


def confirm_sweep(vault: Vault, output: TextIO | None = None) -> bool:
    """Return whether conversations may be stored in `vault`. Asks if it is synced or adopted.

    The reason for asking is printed to `output`, which defaults to stdout.
    """
    service = sync_services.detect_sync_service(vault)
    # A directory without wiki.yaml counts as adopted, even if it is empty.
    if not (service or (vault.is_adopted and os.listdir(vault.root))):
        return True
    reason = f"seems to be synced by {service}" if service else "holds your own notes"
    print(
        f"This vault {reason}, so conversations go there only if you agree.",
        file=output,
        flush=True,
    )
    return ask_confirmation("Store your conversations with agents in it?")


def apply_to_hosts[Agent: (Host, McpClient), Result](
    hosts: Iterable[Agent], function: Callable[[Agent], Result]
) -> tuple[list[Result], int]:
    """Call `function` on each of `hosts`, and return the results and the exit status.

    A failure is printed as a warning and does not stop the remaining hosts.
    """
    results, exit_status = [], 0
    for host in hosts:
        try:
            results.append(function(host))
        except (AwikiError, OSError) as error:
            print_warning(f"{host.title}: {describe_error(error)}")
            exit_status = 1
    return results, exit_status

"""Install, check or remove the hooks that offer pages and store conversations.

With --vault, the agent reads and writes that vault alone. `--agent manual` prints what any other
agent has to call.
"""

import sys
from functools import cache

from awiki.cli import host_options, host_reports
from awiki.cli.command import Arguments, Parser
from awiki.cli.output import print_result
from awiki.core import templates
from awiki.hosts import hooks, invocation, registry, skills
from awiki.hosts.host import ACTION_CONTEXT, ACTION_SWEEP, Host
from awiki.vault.loader import open_vault

parser = Parser("hook", __doc__, "awiki hook install\nawiki hook uninstall --only sweep")
parser.add_argument("action", choices=["install", "status", "uninstall"])
host_options.add_host_options(parser, "manual")
parser.add_argument("--only", choices=hooks.PARTS, help=host_options.ONLY_HELP)
parser.add_argument(
    "--sweep", action="store_true", help="store conversations in a synced or adopted vault, unasked"
)
parser.add_argument("--config-path", metavar="P", help=host_options.CONFIG_PATH_HELP)


def select_target_hosts(args: Arguments) -> list[Host]:
    """Return the hosts in `args`. By default, status and uninstall also cover the ledger's."""
    hermes_home = host_options.get_hermes_home(args)
    hosts = registry.select_hosts(args.agent, hermes_home, args.config_path)
    is_explicit = args.agent or hermes_home or args.config_path
    return (
        hosts if is_explicit or args.action == "install" else registry.list_hook_targets() or hosts
    )


@cache
def has_sweep_consent(vault_root: str) -> bool:
    return not vault_root or host_options.confirm_sweep(open_vault(vault_root), sys.stderr)


def install_hooks(host: Host, args: Arguments, vault: str | None) -> hooks.HookChange:
    """Install the hooks of `host`. Storing conversations in another vault may need consent."""
    status = hooks.get_hook_status(host)
    previous_root = host_options.find_vault_root(status.vault or None)
    root = host_options.find_vault_root(vault) if vault else previous_root
    has_sweep = ACTION_SWEEP in status.parts
    is_requested = args.sweep or args.only == ACTION_SWEEP
    needs_consent = root != previous_root if has_sweep else not args.only
    if is_requested or not needs_consent or has_sweep_consent(root):
        return hooks.install_hooks(host, args.only, vault, dry_run=args.dry_run)
    if has_sweep:
        hooks.uninstall_hooks(host, ACTION_SWEEP, dry_run=args.dry_run)
    return hooks.install_hooks(host, ACTION_CONTEXT, vault, dry_run=args.dry_run)


@parser.define_main
def main(args: Arguments) -> int:
    vault = host_options.resolve_vault_option(args) if args.action == "install" else None
    if "manual" in args.agent:
        contract = templates.render_template(
            "hosts/manual.md", command=invocation.format_shell_command(vault)
        )
        return print_result(args.json, {"contract": contract}, contract.splitlines())
    hosts = select_target_hosts(args)
    if args.action == "status":
        statuses = [hooks.get_hook_status(host) for host in hosts]
        lines = [line for status in statuses for line in host_reports.format_hook_status(status)]
        return print_result(args.json, {"hosts": statuses}, lines)
    lines = []

    def update_hooks(host: Host) -> hooks.HookChange:
        if args.action == "uninstall":
            change = hooks.uninstall_hooks(host, args.only, dry_run=args.dry_run)
        else:
            change = install_hooks(host, args, vault)
        lines.extend(host_reports.format_hook_change(change, args.dry_run))
        if args.action == "install":
            vault_root = host_options.find_vault_root(change.vault)
            lines.extend(host_reports.format_manual_steps(host.name, vault_root))
        if vault and not args.config_path and skills.has_installed_skills(host):
            skill_changes = skills.install_skills(host, "user", vault, dry_run=args.dry_run)
            lines.extend(host_reports.format_skill_changes(skill_changes, args.dry_run))
        return change

    changes, exit_status = host_options.apply_to_hosts(hosts, update_hooks)
    if args.action == "install" and any("sweep" in change.parts for change in changes):
        lines.append(templates.render_template("hosts/filing.txt").rstrip())
    elif args.action == "install" and changes and not args.only:
        lines.append("Conversations are not stored. To start: awiki hook install --only sweep")
    print_result(args.json, {"changes": changes}, lines)
    return exit_status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

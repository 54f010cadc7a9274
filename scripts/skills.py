"""Install, check, update or remove awiki's skills in your coding agents.

With --vault, the agent's skills read and write that vault alone.
"""

import sys

from awiki.cli import host_options, host_reports
from awiki.cli.command import Arguments, Parser
from awiki.cli.output import print_result
from awiki.core.errors import UsageError
from awiki.hosts import registry, skills
from awiki.hosts.host import Host

parser = Parser("skills", __doc__, "awiki skills install --agent codex\nawiki skills status")
parser.add_argument("action", choices=["install", "status", "update", "uninstall"])
host_options.add_host_options(parser)
parser.add_argument(
    "--scope", choices=skills.SCOPES, default="user", help="project: under the current directory"
)


def select_target_hosts(args: Arguments) -> list[Host]:
    """Return the hosts in `args`. By default, all actions but install cover every known copy."""
    hermes_home = host_options.get_hermes_home(args)
    hosts = registry.select_hosts(args.agent, hermes_home)
    if args.agent or hermes_home:
        for host in hosts:
            if not skills.get_install_directory(host, args.scope):
                raise UsageError(f"{host.title} reads no skills from a project; use --scope user")
    elif args.action != "install" and args.scope == "user":
        return registry.list_skill_targets() or hosts
    elif args.action != "install":
        return [registry.get_host(name) for name in registry.HOST_NAMES]
    return hosts


@parser.define_main
def main(args: Arguments) -> int:
    hosts = select_target_hosts(args)
    if args.action == "status":
        statuses = [
            skill for host in hosts for skill in skills.list_skill_statuses(host, args.scope)
        ]
        return print_result(
            args.json, {"skills": statuses}, host_reports.format_skill_statuses(statuses)
        )
    vault = None if args.action == "uninstall" else host_options.resolve_vault_option(args)

    def update_skills(host: Host) -> list[skills.SkillChange]:
        if args.action == "uninstall":
            return skills.uninstall_skills(host, args.scope, dry_run=args.dry_run)
        if args.action == "update" and not skills.has_installed_skills(host, args.scope):
            return []
        return skills.install_skills(host, args.scope, vault, dry_run=args.dry_run)

    results, exit_status = host_options.apply_to_hosts(hosts, update_skills)
    if args.action != "uninstall" and not args.dry_run:
        results += [
            skills.remove_duplicate_skills(registry.get_host(name), args.scope)
            for name in registry.HOST_NAMES
        ]
    changes = [change for result in results for change in result]
    print_result(
        args.json, {"changes": changes}, host_reports.format_skill_changes(changes, args.dry_run)
    )
    return exit_status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

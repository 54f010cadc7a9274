"""Offer the memory tools over MCP on stdio, or register that server with your agents.

An empty directory becomes a vault. With --vault, the agent reads and writes that vault alone.
"""

import sys

from awiki.cli import host_options
from awiki.cli.command import Arguments, Parser
from awiki.cli.output import print_result
from awiki.core.errors import NotFoundError
from awiki.hosts import mcp_clients
from awiki.hosts.mcp_clients import CLAUDE_DESKTOP, McpClient
from awiki.server import runner

parser = Parser("mcp", __doc__, "awiki mcp install\nawiki mcp install --agent claude-desktop")
parser.add_argument("action", nargs="?", choices=["install", "uninstall"], help="(default: serve)")
host_options.add_host_options(parser, CLAUDE_DESKTOP)


@parser.define_main
def main(args: Arguments) -> int:
    hermes_home = host_options.get_hermes_home(args)
    if not args.action:
        if args.agent or hermes_home or args.dry_run or args.json:
            parser.error("these options need install or uninstall; to serve, give only --vault")
        runner.serve_stdio(args.vault)
        return 0
    clients = mcp_clients.select_clients(args.agent, hermes_home)
    vault, lines = None, []
    if args.action == "install":
        runner.require_server_extra()
        vault = host_options.resolve_vault_option(args)
        if not clients:
            raise NotFoundError("no agent was found on this machine", hint="name one with --agent")
    elif not (args.agent or hermes_home):
        clients = mcp_clients.list_known_clients()

    def update_registration(client: McpClient) -> mcp_clients.RegistrationResult:
        if args.action == "install":
            registration = mcp_clients.register_server(client, vault, dry_run=args.dry_run)
        else:
            registration = mcp_clients.unregister_server(client, dry_run=args.dry_run)
        prefix = "would be " if args.dry_run and registration.action != "unchanged" else ""
        preposition = "from" if registration.action == "removed" else "in"
        action = f"{prefix}{registration.action} {preposition}"
        lines.append(f"{client.title}: MCP server {action} {registration.path}")
        lines.extend([f"  backup: {registration.backup}"] if registration.backup else [])
        return registration

    changes, exit_status = host_options.apply_to_hosts(clients, update_registration)
    print_result(args.json, {"changes": changes}, lines)
    return exit_status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

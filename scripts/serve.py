"""Offer one vault over HTTP, as MCP at /mcp and in a browser, to token holders.

Beyond this machine, put it behind a reverse proxy with TLS.
"""

import sys

from awiki.cli import host_options
from awiki.cli.command import Arguments, Parser
from awiki.cli.output import print_warning
from awiki.server import runner, settings, tokens

parser = Parser("serve", __doc__, "awiki serve --port 8731", json=False)
parser.add_argument("--bind", metavar="ADDRESS", help=f"where to listen ({settings.DEFAULT_BIND})")
parser.add_argument(
    "--port", type=int, help=f"the port ({settings.DEFAULT_PORT}); 0 takes a free one"
)
parser.add_argument("--print-unit", action="store_true", help="print a systemd unit instead")


def report_ready(root: str, url: str) -> None:
    if not tokens.list_tokens():
        print_warning("no one has access yet; run `awiki token add NAME --role writer`")
    if not url.startswith(("http://127.", "http://localhost:", "http://[::1]")):
        print_warning("tokens and pages cross the network unencrypted, unless a proxy adds TLS")
    print(f"Serving {root} at {url}", flush=True)


@parser.define_main
def main(args: Arguments) -> int:
    configured = settings.load_settings()
    bind = args.bind or configured.bind
    port = configured.port if args.port is None else args.port
    if not 0 <= port <= settings.MAX_PORT:
        parser.error(f"--port must be from 0 to {settings.MAX_PORT}, not {port}")
    if args.print_unit:
        options = {
            "vault": host_options.resolve_vault_option(args),
            "bind": args.bind,
            "port": args.port,
        }
        flags = [f"--{name}={value}" for name, value in options.items() if value]
        print(runner.render_systemd_unit(flags), end="")
    else:
        runner.serve_http(args.vault, bind, port, report_ready)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

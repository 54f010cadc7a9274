"""Open the vault in a browser: search it, review it, and see what agents were told.

The viewer listens on this machine only. The printed URL logs you in, so do not share it.
"""

import sys

from awiki.cli.command import Arguments, Parser
from awiki.server import runner, settings

parser = Parser("ui", __doc__, "awiki ui", json=False)
parser.add_argument(
    "--port",
    type=int,
    help=f"the port ({runner.DEFAULT_VIEWER_PORT}, or a free one if that is in use)",
)
parser.add_argument("--no-browser", action="store_true", help="only print the URL")


@parser.define_main
def main(args: Arguments) -> int:
    if not 0 <= (args.port or 0) <= settings.MAX_PORT:
        parser.error(f"--port must be from 0 to {settings.MAX_PORT}, not {args.port}")

    def report_ready(login_url: str, one_time_url: str) -> None:
        print(login_url, flush=True)
        print("The viewer runs until you press Ctrl-C.", file=sys.stderr)
        if not args.no_browser:
            import threading
            import webbrowser

            # `open` waits for some browsers to exit.
            threading.Thread(target=webbrowser.open, args=(one_time_url,), daemon=True).start()

    runner.serve_viewer(args.vault, args.port, report_ready)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

#!/bin/sh
# Sets awiki up for this user. `./install.sh --help` lists the options.
# This file only finds a Python; the work is in scripts/awiki/cli/installer.py.
set -eu

here=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)

is_recent() {
    "$1" -c 'import sys; sys.exit(sys.version_info < (3, 14))' </dev/null >/dev/null 2>&1
}

find_python() {
    if [ -n "${AWIKI_PYTHON:-}" ]; then
        set -- "$AWIKI_PYTHON"
    else
        set -- python3.15 python3 python3.14
    fi
    for name in "$@"; do
        if is_recent "$name"; then
            printf '%s\n' "$name"
            return
        fi
    done
    [ -z "${AWIKI_PYTHON:-}" ] && uv python find --system '>=3.14' 2>/dev/null
}

if ! python=$(find_python); then
    echo "awiki: this needs Python 3.14 or later; install it, or name one in AWIKI_PYTHON" >&2
    exit 1
fi

exec "$python" -I -B -c '
import sys
sys.path.insert(0, sys.argv[1])
from awiki.cli.installer import main
sys.exit(main(sys.argv[2:]))
' "$here/scripts" "$@"

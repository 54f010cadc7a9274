#!/usr/bin/env bash
# Runs the tests, passing its arguments to pytest. The first run creates the environment in .venv.
# With PYTHON_VERSION set, such as to 3.15, it uses that version and .venv-$PYTHON_VERSION.
set -euo pipefail
cd "$(dirname "$0")/.."

environment=.venv${PYTHON_VERSION:+-$PYTHON_VERSION}
lock_file=tools/requirements.txt

find_python() {
  local name names=(python3 python3.14 python3.15)
  [ -z "${PYTHON_VERSION:-}" ] || names=("python$PYTHON_VERSION")
  for name in "${names[@]}"; do
    if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 14))' 2>/dev/null; then
      "$name" -c 'import sys; print(sys.executable)'
      return
    fi
  done
  echo "test.sh: the tests need Python ${PYTHON_VERSION:-3.14 or later}; install it, or uv" >&2
  return 1
}

create_environment() {
  local python requirements=(--requirement "$lock_file" --editable .)
  echo "Creating the test environment in $environment" >&2
  rm -rf "$environment"
  if command -v uv >/dev/null; then
    python=$(find_python 2>/dev/null) || python=${PYTHON_VERSION:-$(cat .python-version)}
    uv venv --quiet --python "$python" "$environment"
    uv pip install --quiet --python "$environment/bin/python" "${requirements[@]}"
  else
    python=$(find_python)
    "$python" -m venv "$environment"
    "$environment/bin/python" -m pip install --quiet --disable-pip-version-check "${requirements[@]}"
  fi
  describe_environment >"$environment/made-from"
}

# An environment holds absolute paths, so a moved clone needs a new one.
describe_environment() {
  pwd -P
  cat pyproject.toml "$lock_file"
}

if [ ! -x "$environment/bin/python" ] ||
  [ "$(describe_environment)" != "$(cat "$environment/made-from" 2>/dev/null)" ]; then
  create_environment
fi
exec "$environment/bin/python" -m pytest --numprocesses auto --dist loadgroup "$@"

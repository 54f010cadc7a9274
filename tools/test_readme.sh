#!/usr/bin/env bash
# Runs ./install.sh and the README's example from a clean clone of HEAD, in a scratch home.
# AWIKI_PYTHON names the Python to install with.
set -euo pipefail
cd "$(dirname "$0")/.."

scratch_directory=$(mktemp -d)
trap 'rm -rf "$scratch_directory"' EXIT
git clone --quiet . "$scratch_directory/clone"
mkdir -p "$scratch_directory/home/.claude"

# Prints the README's code block number $1, counted from 1.
print_code_block() {
  awk -v block="$1" '/^```/ { fences++; next } fences == 2 * block - 1' README.md
}

# Replaces what differs between runs: the date, and the absolute path of the awiki command.
normalize_output() {
  # shellcheck disable=SC2016 # The backticks are literal.
  sed -E 's/[0-9]{4}-[0-9]{2}-[0-9]{2}/DATE/g; s/`[^`]* show PATH`/`awiki show PATH`/'
}

# pip reads the package index from a configuration file in the real home.
for pip_config in "$HOME/.pip/pip.conf" "${XDG_CONFIG_HOME:-$HOME/.config}/pip/pip.conf"; do
  [ ! -f "$pip_config" ] || export PIP_CONFIG_FILE=${PIP_CONFIG_FILE:-$pip_config}
done

# Only what a package installer needs is passed on, so no variable can lead to the real home.
run_in_scratch_home() {
  local name variables=("HOME=$scratch_directory/home" "PATH=$scratch_directory/home/.local/bin:$PATH")
  for name in $(compgen -e | grep -iE '^(AWIKI_PYTHON$|PIP_|UV_|HF_HUB_|SSL_)|_(PROXY|CA_BUNDLE)$'); do
    variables+=("$name=${!name}")
  done
  env -i "${variables[@]}" bash -euo pipefail -c "$1" </dev/null
}

cd "$scratch_directory/clone"
run_in_scratch_home "$(print_code_block 1 | grep '^./install.sh')"
example=$(print_code_block 2)
expected=$(print_code_block 3 | normalize_output)
cd "$scratch_directory"
rm -rf clone
actual=$(run_in_scratch_home "$example" | normalize_output)
if [[ $actual != *"$expected"* ]]; then
  printf "The README's example printed:\n%s\nExpected:\n%s\n" "$actual" "$expected" >&2
  exit 1
fi
echo "The README's example printed what the README shows."

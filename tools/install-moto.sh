#!/bin/sh
# Usage: install-moto.sh DIR
# Installs moto, the DynamoDB and S3 emulator, as DIR/bin/moto_server.
set -eu
dir=$1
version=5.1.22

fail() {
	rm -rf "$dir"
	echo "moto could not be installed. $1" >&2
	exit 1
}

echo "Installing moto $version into $dir"
if command -v micromamba >/dev/null; then
	micromamba create --quiet --yes --prefix "$dir" --override-channels --channel conda-forge "moto=$version" ||
		fail "Check that micromamba can reach conda-forge."
else
	"$(dirname "$0")/require.sh" python3
	python3 -m venv "$dir" || fail "Python lacks venv: apt-get install python3-venv, or install micromamba."
	"$dir/bin/pip" install --quiet "moto[server]==$version" ||
		fail "Check that pip can reach its index, or install micromamba."
fi

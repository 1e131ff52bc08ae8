#!/bin/sh
# Installs the servers and tools that the tests start, where they are missing:
# Debian's with apt-get, and conda-forge's into the user's cache directory.
# What it cannot install, it names.
set -eu

cache=${XDG_CACHE_HOME:-$HOME/.cache}/doorlist
[ "$(uname)" != Darwin ] || cache=$HOME/Library/Caches/doorlist
for dir in /usr/sbin /usr/lib/postgresql/*/bin; do PATH=$PATH:$dir; done
status=0

packages=
need() { command -v "$1" >/dev/null || packages="$packages $2"; }
need gcc "gcc libc6-dev" # for the race detector
need curl curl
need mariadbd "mariadb-server-core mariadb-client-core"
need initdb postgresql
need pgbouncer pgbouncer
need redis-server redis-server
need redis-cli redis-tools
command -v google-chrome >/dev/null || need chromium chromium

root=
[ "$(id -u)" = 0 ] || root=sudo
update() { command -v apt-get >/dev/null && $root apt-get update -qq; }

if [ -n "$packages" ]; then
	echo "installing$packages"
	# shellcheck disable=SC2086 # the list is meant to split
	if ! { update && $root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $packages >/dev/null; }; then
		echo "Install these Debian packages, or your system's equivalents:$packages" >&2
		status=1
	fi
fi

# promtool is unpacked from its package, since installing that would start a Prometheus.
if ! command -v promtool >/dev/null && [ ! -x "$cache/prometheus/bin/promtool" ]; then
	echo "installing promtool"
	download=$(mktemp -d)
	chmod 777 "$download" # apt downloads as a user of its own
	mkdir -p "$cache/prometheus"
	if ! (cd "$download" && update && { apt-get download -qq promtool 2>/dev/null || apt-get download -qq prometheus; } &&
		dpkg-deb --fsys-tarfile ./*.deb | tar -x -C "$cache/prometheus" --strip-components=2 ./usr/bin/promtool); then
		echo "Put promtool, which comes with Prometheus, on the PATH." >&2
		status=1
	fi
	rm -rf "$download"
fi

# conda ENVIRONMENT PROGRAM PACKAGE
conda() {
	[ ! -x "$cache/$1/bin/$2" ] || return 0
	echo "installing $3"
	if ! { command -v micromamba >/dev/null && micromamba create -q -y -p "$cache/$1" -c conda-forge "$3" >/dev/null; }; then
		echo "Install micromamba, then run: micromamba create -y -p '$cache/$1' -c conda-forge '$3'" >&2
		status=1
	fi
}
conda mysql-8 mysqld mysql-server=8
conda mysql-9 mysqld mysql-server=9
conda valkey valkey-server valkey-server
[ "${1-}" != --lint ] || conda golangci-lint golangci-lint golangci-lint=2.12.2
exit $status

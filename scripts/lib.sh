# Shared by the get-* scripts. Each of them prints the path of one program on
# stdout, installing it into the cache first if need be.
# shellcheck shell=bash

set -euo pipefail

cache=${TAILRACE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tailrace}
mkdir -p "$cache"
cache=$(cd "$cache" && pwd)

die() {
	echo "$(basename "$0"): $*" >&2
	exit 1
}

have() {
	command -v "$1" >/dev/null 2>&1
}

# need THING ends the script for lack of something that the user must install. Under get-servers,
# which names all that is lacking in one line, it only takes note.
need() {
	[[ -n ${TAILRACE_NEEDS:-} ]] || die "first install $*"
	echo "$*" >>"$TAILRACE_NEEDS"
	exit 1
}

# conda_tool prints the program that installs conda-forge's packages, and fails if there is none.
conda_tool() {
	command -v micromamba || command -v mamba || command -v conda
}

# install_once NAME INSTALLER [ARG...] makes $cache/NAME by running
# "INSTALLER DIR ARG...", unless it is there already.
#
# DIR is private to this run and NAME is a link to it, made last. So NAME is
# always complete, whatever was interrupted or runs at the same time. (A link
# and not a rename, because a conda environment records its own path.)
install_once() (
	name=$1 installer=$2
	shift 2
	[[ -e $cache/$name ]] && return

	# The lock only saves a second download, so systems without flock do without.
	if have flock; then
		exec 9>"$cache/.$name.lock"
		flock 9
		[[ -e $cache/$name ]] && return
		rm -rf "$cache/$name" "$cache/.$name".install-*
	fi

	echo "installing $name into $cache" >&2
	staging=$(mktemp -d "$cache/.$name.install-XXXXXX")
	trap '[[ $cache/$name -ef $staging/root ]] || rm -rf "$staging"' EXIT
	"$installer" "$staging/root" "$@" >&2
	ln -sn "$(basename "$staging")/root" "$cache/$name" || [[ -e $cache/$name ]]
)

# conda_install NAME THING INSTALLER [ARG...] is install_once for an installer that calls conda_create.
# THING is what the user can install instead.
conda_install() {
	[[ -e $cache/$1 ]] || conda_tool >/dev/null || need "$2"
	install_once "$1" "${@:3}"
}

# conda_create DIR PACKAGE... installs conda-forge packages into DIR.
conda_create() {
	"$(conda_tool)" create --yes --quiet --prefix "$1" --override-channels --channel conda-forge "${@:2}"
}

# debian_unpack DIR SUITE PACKAGE... [-- PACKAGE...] unpacks packages of a Debian release into DIR, with the
# libraries that those before "--" need. It installs nothing, and needs no root.
debian_unpack() (
	dir=$1 suite=$2
	shift 2
	have apt-get || die "$1 comes from Debian's packages; run this on Debian"
	mkdir -p "$dir"/apt/{lists/partial,cache,empty}
	cd "$dir/apt"
	touch status
	mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
	[[ -n $mirror ]] || die "apt knows no Debian mirror; run apt-get update"
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >sources.list
	options=(-o "Dir::Etc::SourceList=$PWD/sources.list" -o "Dir::Etc::SourceParts=$PWD/empty" -o "Dir::State::Lists=$PWD/lists"
		-o "Dir::State::status=$PWD/status" -o "Dir::Cache=$PWD/cache" -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=1)
	apt-get "${options[@]}" --quiet update
	programs=" $*"
	# shellcheck disable=SC2046,SC2086 # no package's name has a space
	apt-get "${options[@]}" --quiet download ${programs/ -- / } $(apt-get "${options[@]}" --simulate --no-install-recommends install ${programs% -- *} |
		awk '$1 == "Inst" && $2 ~ /^(lib|zlib)/ { print $2 }')
	for package in *.deb; do
		dpkg-deb --extract "$package" "$dir"
	done
	rm -r "$dir/apt"
)

# debian_wrapper DIR PROGRAM PATH writes a script at PATH that runs an unpacked program with its own release's libraries.
debian_wrapper() {
	local libraries loader
	libraries=$(find "$1" -maxdepth 3 -type d -name '*-linux-gnu' -printf '%p:')
	loader=$(find "$1" -maxdepth 4 -type f -name 'ld-linux*.so*' -print -quit)
	printf '#!/bin/sh\nexec "%s" --library-path "%s" "%s" "$@"\n' "$loader" "${libraries%:}" "$1/$2" >"$3"
	chmod +x "$3"
}

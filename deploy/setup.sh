# shellcheck shell=bash
# Functions that install what this checkout lacks, and build it. Source this file.
#
# Debian packages are installed for the machine. All else goes in build/tools.

set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
TOOLS=$ROOT/build/tools

GROK_VERSION=1.0.41
GRPCURL_VERSION=1.9.3
BUF_VERSION=1.76.0

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    die "there is no sudo. Run this as root, then try again: $*"
  fi
}

# need_packages PACKAGE...: installs the Debian packages that are missing. One written as
# COMMAND=PACKAGE is not missing if COMMAND is on PATH, however it came there.
need_packages() {
  local wanted missing=()
  for wanted; do
    if [[ $wanted == *=* ]]; then
      command -v "${wanted%=*}" >/dev/null || missing+=("${wanted#*=}")
    elif [[ $(dpkg-query -Wf ' ${db:Status-Status}' "$wanted" 2>/dev/null) != *" installed"* ]]; then
      missing+=("$wanted")
    fi
  done
  ((${#missing[@]})) || return 0
  if ! command -v apt-get >/dev/null; then
    say "There is no apt here. Going on as if these were installed: ${missing[*]}"
    return
  fi
  say "Installing ${missing[*]}"
  # One broken third-party source fails the update, and need not fail the install.
  as_root apt-get update -qq || true
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "${missing[@]}" </dev/null >/dev/null
}

# What grokd, grokctl and the C++ client are built with, and what grokd runs with.
need_build_packages() {
  local boost=libboost-dev
  if grep -qsx VERSION_CODENAME=bookworm /etc/os-release; then
    boost=libboost1.81-dev # The default there is 1.74.
  fi
  need_packages bwrap=bubblewrap ccache=ccache cmake=cmake g++=g++ ninja=ninja-build \
    pkg-config=pkg-config "$boost" libabsl-dev libcli11-dev libgrpc++-dev libpq-dev libprotobuf-dev \
    libre2-dev libsimdjson-dev libsqlite3-dev libssl-dev libtomlplusplus-dev libxxhash-dev libzstd-dev \
    protobuf-compiler protobuf-compiler-grpc tzdata libcurl4-openssl-dev prometheus-cpp-dev
  need_node # For the console.
}

need_node() { need_packages ca-certificates node=nodejs npm=npm; }

need_go() { need_packages ca-certificates go=golang-go; }

# has_npm_package FOLDER NAME VERSION
has_npm_package() {
  grep -qs "\"version\": *\"$3\"" "$TOOLS/$1/node_modules/$2/package.json"
}

# install_npm_package FOLDER NAME VERSION: into build/tools/FOLDER, running none of its scripts.
install_npm_package() {
  need_node
  say "Installing $2 $3"
  mkdir -p "$TOOLS/bin" "$TOOLS/$1"
  npm install --prefix "$TOOLS/$1" --ignore-scripts --include=optional --no-save --no-audit \
    --no-fund --no-update-notifier --loglevel=error "$2@$3" >/dev/null
}

# The Grok CLI: its npm package in build/tools/grok, and its binary as build/tools/bin/grok.
# The package's own install script would write to ~/.grok.
need_grok() {
  local binary=$TOOLS/bin/grok
  [[ -x $binary ]] && has_npm_package grok @xai-official/grok $GROK_VERSION && return
  rm -f "$binary"
  install_npm_package grok @xai-official/grok $GROK_VERSION
  node -e 'fs.writeFileSync(process.argv[2], zlib.brotliDecompressSync(fs.readFileSync(process.argv[1])))' \
    "$TOOLS"/grok/node_modules/@xai-official/grok-linux-*/bin/grok.br "$binary.new"
  chmod +x "$binary.new"
  mv "$binary.new" "$binary"
}

need_grpcurl() {
  local module=github.com/fullstorydev/grpcurl
  # A Go binary names the module and version that it was built from.
  grep -qsF "$module"$'\t'"v$GRPCURL_VERSION"$'\t' "$TOOLS/bin/grpcurl" && return
  need_go
  say "Building grpcurl $GRPCURL_VERSION"
  mkdir -p "$TOOLS/grpcurl"
  # Its own choice of Protobuf does not compile with Debian 12's Go 1.19.
  cat >"$TOOLS/grpcurl/go.mod" <<EOF
module tools
go 1.19
require $module v$GRPCURL_VERSION
replace google.golang.org/protobuf => google.golang.org/protobuf v1.34.2
EOF
  CGO_ENABLED=0 GOWORK=off env -C "$TOOLS/grpcurl" go build -mod=mod -buildvcs=false \
    -o ../bin/grpcurl "$module/cmd/grpcurl" 2>&1 | sed '/^go: downloading /d' >&2
}

need_buf() {
  [[ -x $TOOLS/bin/buf ]] && has_npm_package buf @bufbuild/buf $BUF_VERSION && return
  install_npm_package buf @bufbuild/buf $BUF_VERSION
  ln -sfr "$TOOLS"/buf/node_modules/@bufbuild/buf-linux-*/bin/buf "$TOOLS/bin/buf"
}

# Debian 12 has it only in the server's package, which would start a daemon. So that is unpacked,
# and not installed.
need_promtool() {
  [[ -x $TOOLS/bin/promtool ]] && return
  mkdir -p "$TOOLS/bin"
  if command -v promtool >/dev/null; then
    ln -sf "$(command -v promtool)" "$TOOLS/bin/promtool"
    return
  fi
  command -v apt-get >/dev/null || die "promtool, a part of Prometheus, must be on PATH"
  say "Unpacking promtool"
  local scratch package=prometheus
  scratch=$(mktemp -d)
  as_root apt-get update -qq || true
  [[ -z $(apt-cache madison promtool) ]] || package=promtool
  env -C "$scratch" apt-get download -qq -o APT::Sandbox::User=root "$package"
  dpkg-deb --extract "$scratch"/*.deb "$scratch/root"
  mv "$scratch/root/usr/bin/promtool" "$TOOLS/bin/promtool"
  rm -rf "$scratch"
}

# build/tools/venv, with what tests/requirements.txt names.
need_venv() {
  local wanted=$ROOT/tests/requirements.txt installed=$TOOLS/venv/requirements.txt
  cmp -s "$wanted" "$installed" && return
  python3 -c 'import ensurepip' 2>/dev/null || need_packages python3-venv
  need_packages ca-certificates
  say "Installing tests/requirements.txt"
  [[ -x $TOOLS/venv/bin/pip ]] || python3 -m venv "$TOOLS/venv"
  "$TOOLS/venv/bin/pip" install --quiet --disable-pip-version-check -r "$wanted"
  cp "$wanted" "$installed"
}

# build DIRECTORY [-DOPTION=VALUE]... [TARGET]...: with no target, builds all.
build() {
  local directory=$1 word options=() targets=()
  for word in "${@:2}"; do
    if [[ $word == -D* ]]; then options+=("$word"); else targets+=("$word"); fi
  done
  if ((${#options[@]})) || [[ ! -e $directory/build.ninja && ! -e $directory/Makefile ]]; then
    # Unlike -G, the variable leaves alone a directory that has another generator.
    CMAKE_GENERATOR=Ninja cmake -S "$ROOT" -B "$directory" "${options[@]}" >/dev/null
  fi
  cmake --build "$directory" --parallel "$(nproc)" --target "${targets[@]:-all}" >&2
}

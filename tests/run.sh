#!/bin/bash
# usage: tests/run.sh [--asan | --tsan] [--cpp | PYTEST_ARGUMENT...]
#
# Installs what is missing, builds, and runs the C++ tests and then the Python ones.
#
#   --asan           under AddressSanitizer and UndefinedBehaviorSanitizer, in build/asan
#   --tsan           under ThreadSanitizer, in build/tsan
#   --cpp            only the C++ tests
#   PYTEST_ARGUMENT  only these Python tests, such as: tests/e2e -k stop

# shellcheck source=deploy/setup.sh
. "$(dirname "$(readlink -f "$0")")/../deploy/setup.sh"

export GROKD_BUILD=$ROOT/build
options=(-DGROKD_TESTS=ON)
# Installing, embedding and the console are tested on the plain build alone.
suites=(tests/e2e tests/sandbox tests/robustness tests/cluster tests/cli)

case ${1:-} in
  -h | --help)
    sed -n '2,/^$/s/^# \?//p' "$0"
    exit
    ;;
  --asan)
    GROKD_BUILD+=/asan
    options+=("-DGROKD_SANITIZE=address,undefined")
    export UBSAN_OPTIONS=print_stacktrace=1
    shift
    ;;
  --tsan)
    GROKD_BUILD+=/tsan
    options+=(-DGROKD_SANITIZE=thread)
    export TSAN_OPTIONS="halt_on_error=1 suppressions='$ROOT/tests/tsan.supp'"
    shift
    ;;
  *) suites=(tests) ;;
esac

need_build_packages
need_packages git=git make=make openssl=openssl ps=procps systemd-analyze=systemd dpkg-dev file \
  ip=iproute2 libgmock-dev libgtest-dev postgresql
# The projects that are built in a sandbox.
need_packages cargo=cargo ssh=openssh-client dropbear-bin libseccomp2 python3-pip python3-venv
need_node
need_go
need_grok
need_grpcurl
need_promtool
need_venv
if [[ ${suites[*]} == tests ]]; then
  "$ROOT/clients/setup.sh"
  need_packages chromium=chromium fonts-dejavu-core fonts-inter
  [[ $(uname -m) != x86_64 ]] || need_packages linux.uml=user-mode-linux
fi
build "$GROKD_BUILD" "${options[@]}"

if [[ $# == 0 || $1 == --cpp ]]; then
  ctest --test-dir "$GROKD_BUILD" --parallel "$(nproc)" --output-on-failure --no-tests=error \
    --timeout 300 --progress
  [[ $# == 0 ]] || exit 0
  cd "$ROOT"
  set -- "${suites[@]}"
fi
exec "$TOOLS/venv/bin/pytest" --quiet --numprocesses=auto --maxprocesses=8 --dist=loadgroup "$@"

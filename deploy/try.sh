#!/bin/bash
# usage: deploy/try.sh ["prompt"]
#
# Installs what is missing, builds grokd, starts it, and runs one turn through grpcurl.
#
# With XAI_API_KEY set the model is xAI's, and a prompt is run in the current directory.
# Without it the real Grok CLI talks to a scripted model, in a scratch directory.
# The service then stays up for an hour, for the grpcurl commands and the link to the web console
# that are printed.

# shellcheck source=deploy/setup.sh
. "$(dirname "$(readlink -f "$0")")/setup.sh"

if [[ $* == -h || $* == --help ]]; then
  sed -n '2,/^$/s/^# \?//p' "$0"
  exit
fi

prompt=$*
grokd=${GROKD_BUILD:-$ROOT/build}/grokd

need_build_packages
need_packages python3=python3 bwrap=bubblewrap
need_grok
need_grpcurl
say "Building grokd, which takes some minutes the first time"
build "${grokd%/*}" grokd grokctl # Agents are told to use grokctl.

# In /tmp whatever TMPDIR is, because the path of a socket must be short.
scratch=$(mktemp -d /tmp/grokd-try.XXXXXX)
socket=$scratch/data/grokd.sock
cp -r "$ROOT/deploy/demo/project" "$scratch/project"
cwd=$scratch/project
# An agent cannot be confined to a directory that holds these programs, as the checkout does.
mkdir "$scratch/bin"
cp "${grokd%/*}"/grok{d,d-gateway,d-keeper,d-landlock,ctl} "$TOOLS/bin/grok" "$scratch/bin"

echo
if [[ -z ${XAI_API_KEY:-} ]]; then
  echo "XAI_API_KEY is not set, so this is a demonstration. grokd and the Grok CLI are real, but"
  echo "the model is a script: whatever the prompt, it fixes one bug in a scratch directory."
else
  [[ -z $prompt ]] || cwd=$PWD
  echo "XAI_API_KEY is set, so the model is xAI's. The agent runs tools without asking,"
  echo "in a sandbox that can write only to $cwd."
fi
echo

touch "$scratch/log"
exec 3<"$scratch/log" # To read it even after a service that failed has deleted it.
# It has a session of its own and none of our streams, so neither a terminal nor a pipe waits on it.
setsid "$ROOT/deploy/demo/serve.sh" "$scratch" "$scratch/bin/grokd" "$scratch/bin/grok" \
  </dev/null >"$scratch/log" 2>&1 3<&- &
service=$!
trap 'kill "$service" 2>/dev/null' EXIT
until grep -qs '"event":"listening"' "$scratch/log"; do
  kill -0 "$service" 2>/dev/null || die "grokd did not start: $(cat <&3)"
  sleep 0.05
done

status=0
printf %s "${prompt:-The test in test_calc.py fails. Fix the bug, and run the test.}" |
  python3 "$ROOT/deploy/demo/first_turn.py" "$TOOLS/bin/grpcurl" "$socket" "$cwd" || status=$?

((status < 128)) || exit "$status" # Interrupted, so the turn must not go on.
trap - EXIT
grokctl=$scratch/bin/grokctl
cat <<EOF

To see it in the web console, open this link within five minutes:

  $(env -i "GROKD_ADDRESS=unix://$socket" "$grokctl" console)

For another link:

  GROKD_ADDRESS=unix://$socket ${grokctl@Q} console

EOF
echo "It stops in an hour, and deletes $scratch. To stop it now:"
echo
echo "  kill $service"
exit "$status"

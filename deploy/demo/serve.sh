#!/bin/bash
# usage: serve.sh SCRATCH GROKD GROK
#
# Runs grokd for try.sh, with the scripted model unless XAI_API_KEY is set. After an hour, or on
# SIGTERM, it stops them and deletes the directory SCRATCH.
set -euo pipefail

demo=$(dirname "$0")
scratch=$1

clean_up() {
  jobs -p | xargs -r kill 2>/dev/null || true
  wait
  rm -rf "$scratch"
}
trap clean_up EXIT

if [[ -z ${XAI_API_KEY:-} ]]; then
  coproc python3 "$demo/scripted_model.py" 0 "$demo/demo.json"
  read -r port <&"${COPROC[0]}"
  # shellcheck source=deploy/demo/offline_env.sh
  . "$demo/offline_env.sh" "$port" demo "$scratch/home"
fi

# No other service will come for its turns, so they end with it, even if it is killed.
timeout --foreground 1h "$2" --data_dir="$scratch/data" --grok="$3" --listen= --http=127.0.0.1:0 \
  --on_shutdown=drain --drain_timeout=0 --reattach_within=1s &
wait $!

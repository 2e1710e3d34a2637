#!/bin/bash
# Stands in for the Grok CLI by running the prompt as a shell script, so that each test can say
# how its CLI behaves. The script gets the CLI's arguments, and these functions.
# For a job's headless wake-up it runs ~/on_wake, if there is one.

say() { printf '{"type":"text","data":"%s"}\n' "$1"; }
end() { printf '{"type":"end","stopReason":"%s"}\n' "${1:-end_turn}"; }
await() { until [[ -e $1 ]]; do sleep 0.01; done; }
wake_warm() {
  local update='{"sessionUpdate":"agent_message_chunk","content":{"text":"woken"}}'
  echo '{"method":"session/update","params":{"update":'"$update"'}}'
  echo '{"id":"prompt","result":{"stopReason":"end_turn"}}'
}

if [[ $1 == --version ]]; then
  echo "grok 0.0.1 (stand-in)"
  exit
fi
# As `grok agent stdio` it agrees to every call, and runs each prompt in a subshell. Descriptor 7
# is its directory, for a script to lock for as long as the process lives.
if [[ ${*: -1} == stdio ]]; then
  exec 7<.
  while read -r call; do
    if [[ $call == *'"method":"session/prompt"'* ]]; then
      prompt=$(python3 -IS -c 'import json; print(json.loads(input())["params"]["prompt"][0]["text"])' <<<"$call")
      [[ $prompt != *"This message is from grokd"* ]] || prompt=wake_warm
      echo '{"prompt_index":0}' >"$folder/chat_history.jsonl"
      (eval "${prompt#*</runtime_context>}") </dev/null
    elif [[ $call == *'"id":'* ]]; then
      if [[ $call =~ \"sessionId\":\"([^\"]+) ]]; then
        folder=${GROK_HOME:-$HOME/.grok}/sessions/${PWD//\//%2F}/${BASH_REMATCH[1]}
        install -D /dev/null "$folder/summary.json"
      fi
      echo '{"id":"set up","result":{}}'
    fi
  done
  exit
fi
for argument; do
  [[ ${previous-} == --prompt-file ]] && prompt=$(<"$argument")
  previous=$argument
done
if [[ $prompt != *"This message is from grokd"* ]]; then
  # Looking for a closing tag that is not there would take bash quadratic time.
  [[ $prompt != "<runtime_context>"* ]] || prompt=${prompt#*</runtime_context>$'\n\n'}
  [[ $prompt != "<rules>"* ]] || prompt=${prompt#*</rules>}
  eval "$prompt"
elif [[ -e $HOME/on_wake ]]; then
  eval "$(<"$HOME/on_wake")"
else
  say woken
  end end_turn
fi

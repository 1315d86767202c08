# Completes needlegen's commands and flags in bash. A test checks the lists against --help.

_needlegen_offer() {
  local word
  while IFS= read -r word; do COMPREPLY+=("$word"); done < <(compgen "$@")
}

# Names are compared here, since compgen -W would expand whatever a path has in it.
_needlegen_cached() {
  local name
  while IFS= read -r name; do
    name=${name#hf:} # bash would split the word at the colon
    if [[ $name == "$1"* ]]; then COMPREPLY+=("$name"); fi
  done < <(needlegen cache | sed -nE 's/^( *([0-9.]+ [kMG]?B|-)){3}  //p' | sed 's/ ([^(]*)$//')
}

_needlegen() {
  local word=$2 previous=$3 command='' each
  local program='--prompt --prompt-file --system --schema --raw --max --temperature --top-k --top-p
    --min-p --repeat-penalty --presence-penalty --frequency-penalty --think --speculate --seed
    --show-ids --tokenize --ids --logits --batch --tools --only --tool-choice --show-tools
    --min-confidence --stop --logit-bias --logprobs --choose --many --state --truncate
    --tool-index --sink --heads --input --output --threads --bench --prefill --decode --depth
    --profile --self-test --info --version --serve --host --port --api-key-file --parallel
    --allow-origin --embed --prompt-name --dimensions'
  for each in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    case $each in run | inspect | eval | train | cache | targets | tune) command=${command:-$each} ;; esac
  done
  COMPREPLY=()
  case $command:$previous:$word in
  *:--target:*) _needlegen_offer -W "$(needlegen targets | awk 'NR > 1 { print $1 }')" -- "$word" ;;
  *:--think:*) _needlegen_offer -W 'on off' -- "$word" ;;
  *:--tool-choice:*) _needlegen_offer -W 'auto none required' -- "$word" ;;
  *:--cc:*) _needlegen_offer -c -- "$word" ;;
  run:*:-*) _needlegen_offer -W "$program --cc -j -v --help" -- "$word" ;;
  inspect:*:-*) _needlegen_offer -W '--json --target --help' -- "$word" ;;
  eval:*:-*) _needlegen_offer -W '--text --requests --threads --json --cc -j -v --help' -- "$word" ;;
  train:*:-*)
    _needlegen_offer -W '--requests -o --epochs --rank --seed --threads --json --cc -j -v --help' -- "$word"
    ;;
  cache:cache:*) _needlegen_offer -W 'remove --json --help' -- "$word" ;;
  cache:*:-*) _needlegen_offer -W '--all --help' -- "$word" ;;
  cache:*) _needlegen_cached "$word" ;;
  targets:*) _needlegen_offer -W '--json --help' -- "$word" ;;
  tune:*:-*) _needlegen_offer -W '--cc -j -v --help' -- "$word" ;;
  :*:-*) _needlegen_offer -W '-o --target --emit-c --cc -j -v --help --version' -- "$word" ;;
  *)
    [ "$COMP_CWORD" = 1 ] && _needlegen_offer -W 'run inspect eval train cache targets tune' -- "$word"
    _needlegen_offer -f -- "$word"
    ;;
  esac
}

complete -o filenames -F _needlegen needlegen

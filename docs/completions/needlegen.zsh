#compdef needlegen
# Completes needlegen's commands and flags in zsh. A test checks the lists against --help.

_needlegen_targets() {
  compadd -- $(needlegen targets | awk 'NR > 1 { print $1 }')
}

_needlegen_cached() {
  compadd -- ${(f)"$(needlegen cache | sed -nE 's/^( *([0-9.]+ [kMG]?B|-)){3}  //p' | sed 's/ ([^(]*)$//')"}
}

_needlegen_first() {
  _alternative 'commands:command:(run inspect eval train cache targets tune)' 'files:spec:_files'
}

_needlegen() {
  local help='--help[print the flags]' version='--version[print the version]'
  local json='--json[print one line of JSON]'
  local target='--target[what to build for]:target:_needlegen_targets'
  local -a spec=('1:command: ' '2:spec:_files') compiling=(
    '--cc[the C compiler]:command:_command_names'
    '-j[compilers to run at once]:number: '
    '-v[print each command]'
  )
  local -a program=(
    '--prompt[answer this prompt]:value: '
    '--prompt-file[answer the prompt in this file]:file:_files'
    '--system[the system message]:file:_files'
    '--schema[a JSON Schema for the answer]:file:_files'
    '--raw[continue the text, without a chat template]'
    '--max[the most tokens in an answer]:value: '
    '--temperature[sample at this temperature]:value: '
    '--top-k[sample among this many of the likeliest tokens]:value: '
    '--top-p[sample among the likeliest tokens, up to this total probability]:value: '
    '--min-p[drop tokens far below the likeliest]:value: '
    '--repeat-penalty[penalise tokens that are in the context]:value: '
    '--presence-penalty[penalise tokens that are in the answer]:value: '
    '--frequency-penalty[penalise a token for each use in the answer]:value: '
    '--think[whether the model thinks first]:value:(on off)'
    '--speculate[the most draft tokens in one forward pass]:value: '
    '--seed[make sampling repeatable]:value: '
    '--show-ids[print the token ids of each turn]'
    '--tokenize[print the token ids of standard input]'
    '--ids[feed these token ids]:file:_files'
    '--logits[receives the logits]:file:_files'
    '--batch[ids to feed at a time]:value: '
    '--tools[a JSON list of tools]:file:_files'
    '--only[offer just these tools]:value: '
    '--tool-choice[whether a tool must be called]:value:(auto none required)'
    '*--stop[end the answer before this text]:value: '
    '--logit-bias[add to the logits of tokens, as ID=BIAS,...]:value: '
    '--logprobs[print log-probabilities, with the top N]:value: '
    '*--choose[a possible answer, whose probability is printed]:value: '
    '--many[answer each line separately]'
    '--state[go on from this saved conversation, and save it at the end]:file:_files'
    '--truncate[drop the oldest turns when the context is full]'
    '--min-confidence[hold back calls under this confidence]:value:'
    '--show-tools[print the tools of each turn]'
    '--tool-index[accepted and not used]:file:_files'
    '--sink[how many ids form the attention sink]:value: '
    '--heads[print the outputs of the heads]'
    '--embed[print embeddings]'
    '--prompt-name[the prompt to put before each text to embed]:value: '
    '--dimensions[how many values of each embedding to keep]:value: '
    '--input[the input of a lone attention layer]:file:_files'
    '--output[receives the output of the layer]:file:_files'
    '--threads[threads to compute on]:value: '
    '--bench[measure speed]'
    '--prefill[prompt tokens for the benchmark]:value: '
    '--decode[generated tokens for the benchmark]:value: '
    '--depth[tokens in the KV cache before each measurement]:value: '
    '--profile[time each part of a token]'
    '--self-test[check that this device computes the expected results]'
    '--info[print shapes and sizes]'
    '--serve[answer HTTP requests]'
    '--host[the address to listen on]:value: '
    '--port[the port to listen on]:value: '
    '--api-key-file[a file with the key that requests must send]:file:_files'
    '--parallel[requests decoded together]:value: '
    '--allow-origin[a web origin that may call]:value: '
  )
  case ${${words[2,CURRENT-1]}[(r)(run|inspect|eval|train|cache|targets|tune)]} in
  run) _arguments $spec $compiling $program $help $version '*:prompt: ' ;;
  inspect) _arguments $spec $json $target $help ;;
  eval)
    _arguments $spec $compiling $json $help '--text[measure quantisation on this text]:file:_files' \
      '--requests[score the answers to these requests]:file:_files' \
      '--threads[threads that run the model]:count:'
    ;;
  train)
    _arguments $spec $compiling $json $help '--requests[the examples to train on]:file:_files' \
      '-o[the output folder]:folder:_files -/' '--epochs[passes over the examples]:count:' \
      '--rank[the rank of the adapter]:number:' '--seed[seeds the adapter and the order of the examples]:number:' \
      '--threads[threads that run the model]:count:'
    ;;
  cache)
    if ((${${words[2,CURRENT-1]}[(I)remove]})); then
      _arguments '1:command: ' '2:action: ' $help '--all[remove every model]' '*:model:_needlegen_cached'
    else
      _arguments '1:command: ' '2:action:(remove)' $json $help
    fi
    ;;
  targets) _arguments '1:command: ' $json $help ;;
  tune) _arguments $spec $compiling $help ;;
  *)
    _arguments '1:spec:_needlegen_first' $compiling $target $help $version \
      '-o[the output folder]:folder:_files -/' '--emit-c[stop once the sources are written]'
    ;;
  esac
}

_needlegen "$@"

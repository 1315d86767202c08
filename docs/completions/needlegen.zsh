#compdef needlegen
# Completes needlegen's commands and flags in zsh. A test holds the lists to --help.

_needlegen_targets() {
  compadd -- $(needlegen targets | awk 'NR > 1 { print $1 }')
}

_needlegen_cached() {
  compadd -- ${(f)"$(needlegen cache | sed -nE 's/^( *([0-9.]+ [kMG]?B|-)){3}  //p' | sed 's/ ([^(]*)$//')"}
}

_needlegen_first() {
  _alternative 'commands:command:(run inspect eval cache targets tune)' 'files:spec:_files'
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
    '--prompt[answer this]:value: '
    '--prompt-file[answer all of this file]:file:_files'
    '--system[the system message]:file:_files'
    '--schema[a JSON Schema for the answer]:file:_files'
    '--raw[continue the text as it stands]'
    '--max[the most tokens in an answer]:value: '
    '--temperature[sample at this temperature]:value: '
    '--top-k[sample among so many tokens]:value: '
    '--top-p[sample among tokens that add up to this]:value: '
    '--min-p[drop tokens far below the likeliest]:value: '
    '--repeat-penalty[for tokens in the context]:value: '
    '--presence-penalty[for tokens in the answer]:value: '
    '--frequency-penalty[for each time in the answer]:value: '
    '--think[whether the model thinks first]:value:(on off)'
    '--speculate[the most guesses in one pass]:value: '
    '--seed[make sampling repeatable]:value: '
    '--show-ids[print the token ids of each turn]'
    '--tokenize[print the token ids of standard input]'
    '--ids[feed these token ids]:file:_files'
    '--logits[receives the logits]:file:_files'
    '--batch[ids to feed at a time]:value: '
    '--tools[a JSON list of tools]:file:_files'
    '--only[offer just these tools]:value: '
    '--tool-choice[whether a tool must be called]:value:(auto none required)'
    '--min-confidence[hold back calls under this confidence]:value:'
    '--show-tools[print the tools of each turn]'
    '--tool-index[accepted and not used]:file:_files'
    '--sink[ids that stay in view]:value: '
    '--heads[print the outputs of the heads]'
    '--input[for a lone attention layer]:file:_files'
    '--output[receives the output of the layer]:file:_files'
    '--threads[threads to compute on]:value: '
    '--bench[measure speed]'
    '--prefill[tokens to read in one go]:value: '
    '--decode[tokens to compute one by one]:value: '
    '--depth[tokens cached before each]:value: '
    '--profile[time each part of a token]'
    '--self-test[check the bits on this device]'
    '--info[print shapes and sizes]'
    '--serve[answer HTTP requests]'
    '--host[the address to listen on]:value: '
    '--port[the port to listen on]:value: '
    '--api-key-file[the key that requests must bear]:file:_files'
    '--parallel[requests decoded together]:value: '
    '--allow-origin[a web origin that may call]:value: '
  )
  case ${${words[2,CURRENT-1]}[(r)(run|inspect|eval|cache|targets|tune)]} in
  run) _arguments $spec $compiling $program $help $version '*:prompt: ' ;;
  inspect) _arguments $spec $json $target $help ;;
  eval)
    _arguments $spec $compiling $json $help '--text[measure quantisation on this text]:file:_files' \
      '--requests[score the calls for these requests]:file:_files'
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

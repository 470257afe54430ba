# Bash completion for muster. It asks the muster that is being typed, so a saved copy stays current.

_muster_complete() {
  local _kind
  COMPREPLY=()
  # The line goes through a pipe, as it may hold a secret.
  {
    read -r _kind && mapfile -t COMPREPLY
  } < <(printf '%s\0%s' "${COMP_LINE:0:COMP_POINT}" "$2" | "${1/#\~\//$HOME/}" _complete 2>/dev/null)
  if [[ $_kind == paths ]]; then compopt -o filenames; fi
  if [[ ${COMPREPLY[0]-} == *[=./] ]]; then compopt -o nospace; fi
}

complete -F _muster_complete muster

# Private: paths and lists of them, without a fork.

# _muster_paths_absolute VARIABLE: makes the path in it absolute, with no slash at the end.
_muster_paths_absolute() {
  local _path=${!1}
  [[ $_path == /* ]] || _path=${PWD%/}/${_path#./}
  while [[ $_path == ?*/ || $_path == ?*/. ]]; do _path=${_path%/*}; done
  printf -v "$1" %s "$_path"
}

# _muster_paths_glob DIR PATTERN: fills the caller's array _found with what matches in DIR, whatever the glob options.
_muster_paths_glob() {
  local - IFS='' _path _failglob=''
  set +f
  if shopt -q failglob; then _failglob=1; fi
  shopt -u failglob
  _found=()
  for _path in "$1"/$2; do
    if [[ -e $_path ]]; then _found+=("$_path"); fi
  done
  if [[ $_failglob ]]; then shopt -s failglob; fi
}

# _muster_paths_drop VARIABLE DIR: takes DIR out of a colon-separated list.
_muster_paths_drop() {
  local _list=:${!1-}:
  while [[ $_list == *:"$2":* ]]; do _list=${_list/:"$2":/:}; done
  _list=${_list#:}
  printf -v "$1" %s "${_list%:}"
}

# _muster_paths_prepend VARIABLE DIR: exports a colon-separated list with DIR at its front and nowhere else.
_muster_paths_prepend() {
  _muster_paths_drop "$1" "$2"
  export "$1=$2${!1:+:}${!1}"
}

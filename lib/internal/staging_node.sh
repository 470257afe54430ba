# Private: what each node does for staging.sh. These functions are sent to it as text, so they may call no others.

_muster_staging_node_code() {
  declare -f _muster_staging_{survey,place,extract,finish,hoist,remove,fail}
}

# _muster_staging_survey OWN WORK PLACE...: makes the two folders, and prints "@missing N" for each place that is not ready.
_muster_staging_survey() {
  local _said _place _at=0
  # shellcheck disable=SC2174 # the mode is for the last part alone
  _said=$(mkdir -p -m 700 -- "$1" 2>&1) || _muster_staging_fail "$_said" || return
  [[ -O $1 && ! -L $1 ]] || _muster_staging_fail "$1 is not a folder of yours" || return
  _said=$(mkdir -p -- "$2" 2>&1) || _muster_staging_fail "$_said" || return
  if ((SLURM_NODEID == 0)); then : >"$2/.first"; fi # tells the other nodes if they share the first one's disk
  for _place in "${@:3}"; do
    [[ -d $_place && -e $_place.ready ]] || echo "@missing $_at"
    _at=$((_at + 1))
  done
}

# _muster_staging_place KIND ARCHIVE SIZE PLACE SENT: unpacks it, unless another job has, and removes the copy SENT.
# It works in the final place, since an environment records its path. The lock keeps out the node's other jobs.
_muster_staging_place() {
  local _said _status=0
  _said=$({ : >>"$4.lock"; } 2>&1) || _muster_staging_fail "$_said" || return
  exec 9>>"$4.lock"
  flock 9 2>/dev/null # some file systems have no locks
  if [[ ! -d $4 || ! -e $4.ready ]]; then
    rm -f -- "$4.ready"
    _muster_staging_remove "$4"
    if ! _said=$({ _muster_staging_extract "$2" "$3" "$4" && _muster_staging_finish "$1" "$4" && : >"$4.ready"; } 2>&1); then
      _muster_staging_remove "$4"
      _muster_staging_fail "$_said"
      _status=1
    fi
  fi
  rm -f -- "$5"
  return "$_status"
}

# _muster_staging_extract ARCHIVE SIZE PLACE. tar itself refuses members that lead out of the folder.
_muster_staging_extract() {
  local _size _program=''
  _size=$(stat -L -c %s -- "$1") || return
  ((_size == $2)) || { echo "it has $_size bytes here, not $2"; return 1; }
  if [[ $(od -An -j257 -N5 -tx1 -- "$1" 2>/dev/null) == ' 75 73 74 61 72' && -n $(tail -c 1024 -- "$1" | tr -d '\0') ]]; then
    echo 'it is cut short' # tar does not notice that between two files of a plain archive
    return 1
  fi
  case $(od -An -N4 -tx1 -- "$1") in
    ' 1f 8b'*) if type -P pigz >/dev/null; then _program=pigz; fi ;;
    ' 28 b5 2f fd' | ' 5'?' 2a 4d 18')
      type -P zstd >/dev/null || { echo 'zstd is not installed here; pack it with gzip'; return 1; }
      _program='zstd --long=31'
      ;;
  esac
  mkdir -- "$3" && cd -- "$3" || return
  TAR_OPTIONS='' LC_ALL=C tar -x --no-same-owner ${_program:+"--use-compress-program=$_program"} -f "$1"
}

# _muster_staging_finish KIND PLACE: makes what was packed elsewhere work here.
_muster_staging_finish() {
  local _python=$2/bin/python _quoted
  [[ $1 != data && $1 != code ]] || return 0
  _muster_staging_hoist "$2" || return
  case $1 in
    env)
      [[ -f $2/bin/activate || -d $2/conda-meta ]] || { echo 'it holds no environment; make it with conda-pack or venv-pack'; return 1; }
      [[ -x $_python ]] || _python=python3
      [[ ! -f $2/bin/conda-unpack ]] || env -u PYTHONHOME -u PYTHONPATH "$_python" "$2/bin/conda-unpack"
      ;;
    cache) # Triton lists each kernel's files by their absolute paths, and compiles anew if they are gone.
      mkdir -p -- "$2"/{triton,miopen} && _quoted=$(printf %s "$2" | sed 's/[\\&|]/\\&/g') &&
        find "$2/triton" -type f -name '__grp__*.json' -exec \
          sed -i -E 's|"/[^"]*/([^"/]+/[^"/]+)"|"'"$_quoted"'/triton/\1"|g' {} +
      ;;
  esac
}

# _muster_staging_hoist PLACE: if it holds just the folder that was packed, that folder takes its place.
_muster_staging_hoist() {
  shopt -s dotglob
  set -- "$1" "$1"/*
  if (($# == 2)) && [[ -d $2 && ! -L $2 && ! ${2##*/} =~ ^(bin|lib|lib64|triton|inductor|miopen)$ ]]; then
    _muster_staging_remove "$1.inner" && mv -- "$2" "$1.inner" && cd / && rmdir -- "$1" && mv -- "$1.inner" "$1"
  fi
}

_muster_staging_remove() {
  rm -rf -- "$1" 2>/dev/null || { chmod -R u+rwX -- "$1" 2>/dev/null; rm -rf -- "$1"; }
}

# _muster_staging_fail TEXT: prints the node's name and the line that says most. Returns 1.
_muster_staging_fail() {
  local _line
  _line=$(grep -m 1 -E 'No space left|quota exceeded|^[A-Za-z]*Error' <<<"$1" || grep -m 1 -vE '^$|Removing leading|in the future' <<<"$1")
  printf '@failed on %s, %s\n' "${SLURMD_NODENAME:-$HOSTNAME}" "$_line"
  return 1
}

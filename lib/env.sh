# A job's environment: Python environments, variables, limits and cache folders.

source "${BASH_SOURCE[0]%env.sh}log.sh"
source "${BASH_SOURCE[0]%env.sh}internal/paths.sh"
source "${BASH_SOURCE[0]%env.sh}internal/activate.sh"
source "${BASH_SOURCE[0]%env.sh}internal/dotenv.sh"

# muster::env::activate NAME_OR_PATH
# Activates a venv, a conda prefix or a named conda environment, with its activation scripts and variables. A folder
# comes before a name. Names are looked up with conda, mamba or micromamba, which need no shell initialisation.
# An active environment is left first, except a conda environment whose Python the new venv uses.
# Returns 1 if there is no such environment, or if `python` is not its own afterwards.
muster::env::activate() {
  local - _prefix
  set +x # A conda environment's variables may be secrets.
  [[ $# == 1 && $1 ]] || _muster_env_usage 'activate NAME_OR_PATH' || return
  _muster_activate_find "$1" || return
  set -- "$_prefix" # Out of reach of the activation scripts.
  if [[ -d $1/conda-meta ]]; then
    _muster_activate_conda "$1" || return
  else
    _muster_activate_venv "$1" || return
  fi
  _muster_activate_verify "$1"
}

# muster::env::load [--optional] FILE
# Exports the NAME=VALUE lines of a dotenv file, replacing what is set. Nothing in it is run or expanded.
# It may have `export`, # comments, spaces round =, CRLF and a BOM. Quoted values may span lines; in double quotes,
# \n, \r, \t, \", \$ and \\ are escapes. The shell's own names, such as IFS, and read-only ones are refused.
# Returns 1, having exported nothing, for a bad line or an unreadable file. With --optional, FILE need not exist.
muster::env::load() {
  local - _optional='' _pairs=()
  set +x # The values may be secrets.
  if [[ ${1-} == --optional ]]; then
    _optional=1
    shift
  fi
  (($# == 1)) || _muster_env_usage 'load [--optional] FILE' || return
  if [[ ! -e $1 ]]; then
    if [[ $_optional ]]; then return 0; fi
    muster::log::error "env file '$1' does not exist: create it, or mark it optional"
    return 1
  elif [[ -d $1 || ! -r $1 ]]; then
    muster::log::error "env file '$1' cannot be read: check that it is a file, and its permissions"
    return 1
  fi
  _muster_dotenv_parse "$1" || return
  if ((${#_pairs[@]})); then export "${_pairs[@]}"; fi
}

# muster::env::require NAME...
# Returns 1, with one error that lists them all, if any of these variables is unset or empty.
muster::env::require() {
  local _missing
  _muster_env_missing "$@" || return
  if [[ $_missing ]]; then
    muster::log::error "required but not set: $_missing; export each, or add it to an env file"
    return 1
  fi
}

# muster::env::expect NAME...
# Warns if any of these variables is unset or empty. Returns 0.
muster::env::expect() {
  local _missing
  if _muster_env_missing "$@" && [[ $_missing ]]; then
    muster::log::warn "expected but not set: $_missing; export each, or add it to an env file"
  fi
}

# muster::env::default NAME=VALUE...
# Exports each variable that is unset. One that is set, even to nothing, stays as it is.
# Returns 2, having exported nothing, if an argument has another form.
muster::env::default() {
  local - _pair
  set +x # The values may be secrets.
  for _pair; do
    [[ $_pair =~ ^[A-Za-z_][A-Za-z0-9_]*= ]] || _muster_env_usage 'default NAME=VALUE...' || return
  done
  for _pair; do
    [[ -v ${_pair%%=*} ]] || export "${_pair?}" || return
  done
}

# muster::env::limits
# Sets this shell's soft limits: no core files; open files and locked memory up to their hard limits. Returns 0.
muster::env::limits() {
  {
    ulimit -S -c 0 || true
    ulimit -S -n hard || true
    ulimit -S -l hard || true
  } 2>/dev/null
}

# muster::env::defaults [THREADS]
# Exports, where unset: PYTHONUNBUFFERED=1, PYTHONFAULTHANDLER=1, TORCH_NCCL_ASYNC_ERROR_HANDLING=1 and,
# if THREADS is given and not empty, OMP_NUM_THREADS=THREADS.
muster::env::defaults() {
  [[ $# -le 1 && ${1:-1} =~ ^[1-9][0-9]*$ ]] || _muster_env_usage 'defaults [THREADS], a number from 1' || return
  muster::env::default PYTHONUNBUFFERED=1 PYTHONFAULTHANDLER=1 TORCH_NCCL_ASYNC_ERROR_HANDLING=1 \
    ${1:+"OMP_NUM_THREADS=$1"}
}

# muster::env::caches DIR
# Exports, where unset: TRITON_CACHE_DIR=DIR/triton, TORCHINDUCTOR_CACHE_DIR=DIR/inductor, and MIOPEN_USER_DB_PATH and
# MIOPEN_CUSTOM_CACHE_DIR=DIR/miopen. Creates MIOpen's folder, so call it on each node if DIR is node-local.
# Returns 1 if it cannot.
muster::env::caches() {
  local _dir=${1-}
  [[ $# == 1 && $_dir ]] || _muster_env_usage 'caches DIR' || return
  _muster_paths_absolute _dir
  local _miopen=$_dir/miopen
  if [[ ${MIOPEN_USER_DB_PATH-$_miopen} == "$_miopen" || ${MIOPEN_CUSTOM_CACHE_DIR-$_miopen} == "$_miopen" ]]; then
    _muster_env_mkdir "$_miopen" || return
  fi
  muster::env::default "TRITON_CACHE_DIR=$_dir/triton" "TORCHINDUCTOR_CACHE_DIR=$_dir/inductor" \
    "MIOPEN_USER_DB_PATH=$_miopen" "MIOPEN_CUSTOM_CACHE_DIR=$_miopen"
}

# muster::env::folders [--hf DIR] [--wandb DIR]
# Exports, where unset, HF_HOME and WANDB_DIR. If that moves HF_HOME away from a login token, HF_TOKEN_PATH points
# at the token. Creates WANDB_DIR, since W&B falls back to a temporary folder; returns 1 if it cannot.
muster::env::folders() {
  local _hf='' _wandb='' _token=${XDG_CACHE_HOME:-${HOME-}/.cache}/huggingface/token
  while (($#)); do
    case $1:${2:+given} in
      --hf:given) _hf=$2 ;;
      --wandb:given) _wandb=$2 ;;
      *) _muster_env_usage 'folders [--hf DIR] [--wandb DIR]' || return ;;
    esac
    shift 2
  done
  if [[ $_wandb && ! -v WANDB_DIR ]]; then
    _muster_paths_absolute _wandb
    _muster_env_mkdir "$_wandb" || return
    export WANDB_DIR=$_wandb
  fi
  if [[ $_hf && ! -v HF_HOME ]]; then
    _muster_paths_absolute _hf
    export HF_HOME=$_hf
    if [[ -s $_token ]]; then muster::env::default "HF_TOKEN_PATH=$_token"; fi
  fi
}

# _muster_env_missing NAME...: sets the caller's _missing to the names that are unset or empty.
_muster_env_missing() {
  local - _name
  set +x # The values may be secrets.
  _missing=''
  for _name; do
    if [[ ! $_name =~ ^[A-Za-z_][A-Za-z0-9_]*$ ]]; then
      # It is not shown, because the likely mistake is "$TOKEN" for TOKEN.
      muster::log::error 'not the name of a variable: give names alone, with no $ or ='
      return 2
    fi
    [[ ${!_name:+set} ]] || _missing+=${_missing:+, }$_name
  done
}

_muster_env_mkdir() {
  if [[ ! -d $1 ]] && ! mkdir -p -- "$1"; then
    muster::log::error "cannot create $1: choose a folder that you can write to"
    return 1
  fi
}

_muster_env_usage() {
  muster::log::error "usage: muster::env::$1"
  return 2
}

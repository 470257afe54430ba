# Private: the work behind muster::env::activate.
#
# A conda environment is activated here rather than by conda, so that the result is the same with conda, mamba,
# micromamba or none of them, and a prefix costs no start of Python. Those programs only translate names.

source "${BASH_SOURCE[0]%activate.sh}../log.sh"
source "${BASH_SOURCE[0]%activate.sh}foreign.sh"
source "${BASH_SOURCE[0]%activate.sh}paths.sh"

# _muster_activate_find NAME_OR_PATH: sets the caller's _prefix to the environment's absolute path, or says why not.
_muster_activate_find() {
  _prefix=$1
  if [[ -d $1/conda-meta || -f $1/bin/activate ]]; then
    _muster_paths_absolute _prefix
  elif [[ $1 == */* ]]; then
    muster::log::error "'$1' is not an environment: give the folder that holds bin/activate (a venv) or conda-meta"
    return 1
  elif ! _muster_activate_ask "$1" && ! _muster_activate_search "$1"; then
    muster::log::error "found no environment named '$1': give its path ('conda env list' shows it)," \
      'or load the module that provides conda'
    return 1
  fi
}

# _muster_activate_ask NAME: sets _prefix from the first conda program that knows NAME. Only it knows its envs_dirs.
_muster_activate_ask() {
  local _program _asked=:
  for _program in "${CONDA_EXE-}" "${MAMBA_EXE-}" conda mamba micromamba \
    {"${HOME-}",/opt}/{miniforge3,mambaforge,miniconda3,anaconda3,conda}/bin/conda "${HOME-}/.local/bin/micromamba"; do
    type -P -- "$_program" >/dev/null || continue
    [[ $_asked != *:"$_program":* ]] || continue
    _asked+=$_program:
    _prefix=$(_muster_activate_query "$_program" "$1" 2>/dev/null) || continue
    if [[ $_prefix && -d $_prefix/conda-meta ]]; then return 0; fi
  done
  return 1
}

# _muster_activate_query PROGRAM NAME: prints the prefix that PROGRAM would activate. For a subshell.
_muster_activate_query() {
  local _code _assignment=$'\nexport CONDA_PREFIX=[^\n]*' _verb=(shell.posix activate)
  if [[ ${1##*/} == *mamba* ]]; then _verb=(shell activate --shell bash); fi
  unset CONDA_PREFIX CONDA_SHLVL
  _code=$(command "$1" "${_verb[@]}" "$2" </dev/null) || return
  [[ $'\n'$_code =~ $_assignment ]] || return
  eval "${BASH_REMATCH[0]}"
  printf %s "$CONDA_PREFIX"
}

# _muster_activate_search NAME: sets _prefix from the folders in which conda programs keep named environments.
_muster_activate_search() {
  local _dirs=${CONDA_ENVS_PATH-}:${CONDA_ENVS_DIRS-}:${MAMBA_ROOT_PREFIX:+$MAMBA_ROOT_PREFIX/envs}:
  _dirs+=${HOME:+$HOME/.conda/envs:$HOME/micromamba/envs:$HOME/.local/share/mamba/envs:}
  while [[ $_dirs ]]; do
    _prefix=${_dirs%%:*}/$1
    if [[ $_dirs != :* && -d $_prefix/conda-meta ]]; then
      _muster_paths_absolute _prefix
      return 0
    fi
    _dirs=${_dirs#*:}
  done
  return 1
}

# _muster_activate_venv PREFIX
_muster_activate_venv() {
  if [[ ! -x $1/bin/python ]]; then
    muster::log::error "the venv $1 has no working bin/python: load the module it was made with, or make it again"
    return 1
  fi
  _muster_activate_leave_venv
  _muster_activate_built_on_conda "$1" || _muster_activate_leave_conda
  VIRTUAL_ENV_DISABLE_PROMPT=1 _muster_foreign_source "$1/bin/activate"
  if [[ ! ${VIRTUAL_ENV-} -ef $1 ]]; then
    muster::log::error "$1/bin/activate points to '${VIRTUAL_ENV-}': a venv cannot be moved or copied, so make it again"
    _muster_activate_leave_venv
    return 1
  fi
}

# _muster_activate_built_on_conda VENV: whether its Python is that of the active conda environment.
_muster_activate_built_on_conda() {
  local _line
  [[ ${CONDA_PREFIX-} && -r $1/pyvenv.cfg ]] || return 1
  while IFS= read -r _line; do
    if [[ $_line == 'home = '* && ${_line#*= } -ef $CONDA_PREFIX/bin ]]; then return 0; fi
  done <"$1/pyvenv.cfg"
  return 1
}

# _muster_activate_conda PREFIX
_muster_activate_conda() {
  local _found _script _pairs _label=$1
  _muster_activate_leave_venv
  _muster_activate_leave_conda
  if [[ ${1%/*} == */envs ]]; then _label=${1##*/}; elif [[ -d $1/condabin ]]; then _label=base; fi
  _muster_paths_prepend PATH "$1/bin"
  _muster_activate_variables "$1"
  export CONDA_PREFIX=$1 CONDA_DEFAULT_ENV=$_label CONDA_SHLVL=1 "${_pairs[@]}"
  _muster_paths_glob "$1/etc/conda/activate.d" '*.sh'
  for _script in "${_found[@]}"; do _muster_foreign_source "$_script"; done
}

# _muster_activate_leave_venv: unlike `deactivate`, works in a child shell and keeps what PATH has gained since.
_muster_activate_leave_venv() {
  if [[ ${VIRTUAL_ENV-} ]]; then _muster_paths_drop PATH "$VIRTUAL_ENV/bin"; fi
  unset -v VIRTUAL_ENV VIRTUAL_ENV_PROMPT _OLD_VIRTUAL_PATH _OLD_VIRTUAL_PYTHONHOME
  unset -f deactivate
}

_muster_activate_leave_conda() {
  local _old=${CONDA_PREFIX-} _found _index _pairs
  [[ $_old ]] || return 0
  _muster_paths_glob "$_old/etc/conda/deactivate.d" '*.sh'
  for ((_index = ${#_found[@]} - 1; _index >= 0; _index--)); do _muster_foreign_source "${_found[_index]}"; done
  _muster_paths_drop PATH "$_old/bin"
  _muster_activate_variables "$_old"
  unset -v "${_pairs[@]%%=*}" CONDA_PREFIX CONDA_DEFAULT_ENV CONDA_PROMPT_MODIFIER
  for _index in "${!CONDA_PREFIX_@}" "${!CONDA_STACKED_@}"; do
    if [[ $_index == *_[0-9]* ]]; then unset -v "$_index"; fi
  done
  export CONDA_SHLVL=0
}

# _muster_activate_variables PREFIX: fills the caller's _pairs with NAME=VALUE from the JSON that packages and
# `conda env config vars` leave in PREFIX.
_muster_activate_variables() {
  local _found _file _json _name _value
  local _member='"([A-Za-z_][A-Za-z0-9_]*)"[[:space:]]*:[[:space:]]*"(([^"\]|\\.)*)"(.*)'
  _pairs=()
  _muster_paths_glob "$1/etc/conda/env_vars.d" '*'
  for _file in "${_found[@]}" "$1/conda-meta/state"; do
    [[ -f $_file && -r $_file ]] || continue
    IFS= read -r -d '' _json <"$_file" || true
    while [[ $_json =~ $_member ]]; do
      _name=${BASH_REMATCH[1]} _value=${BASH_REMATCH[2]} _json=${BASH_REMATCH[4]}
      # The locale is for JSON's \uXXXX.
      { LC_ALL=C.UTF-8 printf -v _value %b "${_value//'\"'/\"}"; } 2>/dev/null
      if [[ $_value != '***unset***' ]]; then _pairs+=("$_name=$_value"); fi
    done
  done
}

# _muster_activate_verify PREFIX: whether `python` is the environment's, if it has one.
_muster_activate_verify() {
  local _python
  [[ -x $1/bin/python ]] || return 0
  _python=$(type -P python) || true
  if [[ ! ${_python%/*} -ef $1/bin ]]; then
    muster::log::error "after activating $1, python is '$_python': see what its activation scripts do to PATH"
    return 1
  fi
}

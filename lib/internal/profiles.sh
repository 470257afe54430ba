# Private: finds site profiles, merges them and detects the site, by the same rules as the planner.

source "${BASH_SOURCE[0]%profiles.sh}paths.sh"
source "${BASH_SOURCE[0]%profiles.sh}yaml.sh"

# Fills the caller's array _files with all profiles, weakest first.
_muster_profiles_list() {
  local _dir _rest=${MUSTER_SITE_PATH-}: _path='' _found
  local -a _dirs=()
  while [[ -n $_rest ]]; do
    _dirs=("${_rest%%:*}" "${_dirs[@]}") _rest=${_rest#*:}
  done
  _dirs=("${BASH_SOURCE[0]%profiles.sh}../../configs/sites" "${_dirs[@]}" "${XDG_CONFIG_HOME:-${HOME-}/.config}/muster/sites")
  _rest=${PWD%/}/
  while [[ -n $_rest ]]; do
    _path+=${_rest%%/*}/ _rest=${_rest#*/}
    [[ -k $_path ]] || _dirs+=("$_path.muster/sites")
  done
  _files=()
  for _dir in "${_dirs[@]}"; do
    [[ -n $_dir && -d $_dir ]] || continue
    _muster_paths_glob "$_dir" '*.y*ml'
    _files+=("${_found[@]}")
  done
}

# _muster_profiles_merge NAME [TOP_KEY_PATTERN]: sets _muster_site from those of _files that have this name.
_muster_profiles_merge() {
  local _file _base _pairs _at
  _muster_site=()
  for _file in "${_files[@]}"; do
    _base=${_file##*/}
    [[ ${_base%.*} == "$1" ]] || continue
    _muster_yaml_read "$_file" "${2-}" || return
    for ((_at = 0; _at < ${#_pairs[@]}; _at += 2)); do
      if [[ ${_pairs[_at]} == replace && ${_pairs[_at + 1],,} =~ ^(true|yes|on)$ ]]; then _muster_site=(); fi
    done
    ((${#_muster_site[@]})) || _muster_site=(name "$1")
    for ((_at = 0; _at < ${#_pairs[@]}; _at += 2)); do _muster_profiles_put "${_pairs[@]:_at:2}"; done
  done
}

# _muster_profiles_put KEY VALUE: a null removes, a list's item is added, anything else replaces.
_muster_profiles_put() {
  local _key=${1%[!\]]} _value=$2 _index _old
  if [[ $1 == *'!' ]]; then
    local -a _kept=()
    for ((_index = 0; _index < ${#_muster_site[@]}; _index += 2)); do
      [[ ${_muster_site[_index]}. == "$_key".* ]] || _kept+=("${_muster_site[@]:_index:2}")
    done
    _muster_site=("${_kept[@]}")
    return
  fi
  _key=${1%'[]'}
  for ((_index = 0; _index < ${#_muster_site[@]}; _index += 2)); do
    [[ ${_muster_site[_index]} != "$_key" ]] || break
  done
  _old=${_muster_site[_index + 1]-}
  if [[ $_key == modules && -n $_old ]]; then
    _muster_profiles_add_module
  elif [[ $1 == *'[]' && -n $_old ]]; then
    _value=$_old$'\n'$_value
  fi
  _muster_site[_index]=$_key _muster_site[_index + 1]=$_value
}

# Turns _value into the list _old with that module: in the place of another version of it, or else last.
_muster_profiles_add_module() {
  local _module _list='' _new=$_value
  case $_new in
    purge) return ;;
    'use '*) _value=$_new$'\n'$_old; return ;;
  esac
  while IFS= read -r _module; do
    if [[ -n $_new && ${_module%/*} == "${_new%/*}" ]]; then _module=$_new _new=''; fi
    _list+=$_module$'\n'
  done <<<"$_old"
  _value=$_list$_new _value=${_value%$'\n'}
}

# Sets the caller's _name to the site that this machine is at, or to nothing.
_muster_profiles_detect() {
  local _number
  for ((_number = ${#_files[@]} - 1; _number >= 0; _number--)); do
    _name=${_files[_number]##*/} _name=${_name%.*}
    _muster_profiles_merge "$_name" 'detect|replace' || return
    if _muster_profiles_match "${_muster_site[@]}"; then return 0; fi
  done
  _name=''
}

# shellcheck disable=SC2053 # the profile's values are patterns
_muster_profiles_match() {
  local _key _pattern _fact
  while (($#)); do
    _key=${1#detect.} _fact=''
    case $1 in
      detect.env.*) _key=${_key#env.} && [[ $_key =~ ^[A-Za-z_][A-Za-z0-9_]*$ ]] && _fact=${!_key-} ;;
      detect.file.*) IFS=$' \t\r' read -r _fact 2>/dev/null <"${_key#file.}" || true ;;
      detect.hostname) _fact=$HOSTNAME ;;
      detect.cluster) _muster_profiles_cluster ;;
    esac
    while IFS= read -r _pattern; do
      if [[ ($1 == detect.path && -e $_pattern) || (-n $_fact && $_fact == $_pattern) ]]; then return 0; fi
    done <<<"$2"
    shift 2
  done
  return 1
}

_muster_profiles_cluster() {
  local _line _file _setting='^[[:space:]]*clustername=([^[:space:]#]+)'
  _fact=${SLURM_CLUSTER_NAME-}
  for _file in "${SLURM_CONF-/etc/slurm/slurm.conf}" "${SLURM_CONF-/run/slurm/conf/slurm.conf}"; do
    [[ -r $_file ]] || continue
    while [[ -z $_fact ]] && IFS= read -r _line; do
      if [[ ${_line,,} =~ $_setting ]]; then _fact=${BASH_REMATCH[1]}; fi
    done <"$_file"
  done
}

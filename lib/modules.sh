# Software modules, with Lmod or Environment Modules.

source "${BASH_SOURCE[0]%modules.sh}log.sh"
source "${BASH_SOURCE[0]%modules.sh}internal/foreign.sh"

# muster::modules::init
# Defines `module` in a shell that lacks it: from $LMOD_CMD, $MODULES_CMD or $MODULESHOME, else from the usual places.
# The other functions call this themselves. Returns 1 if there is no module system.
muster::modules::init() {
  local _script _root=${_MUSTER_MODULES_ROOT-}
  if declare -F module >/dev/null; then return 0; fi
  if [[ -z ${LMOD_CMD-} && -x ${MODULES_CMD-} ]]; then
    _muster_foreign_run eval "$("$MODULES_CMD" bash autoinit)" || true
    if declare -F module >/dev/null; then return 0; fi
  fi
  # The profile scripts come before the bare init scripts because they also set the site's MODULEPATH.
  for _script in \
    ${LMOD_CMD:+"${LMOD_CMD%/libexec/*}/init/bash"} ${MODULESHOME:+"$MODULESHOME/init/bash"} \
    "$_root"/etc/profile.d/{z00_lmod,z00-lmod,lmod,modules}.sh \
    "$_root"/{usr/share,usr/local,opt,opt/apps,opt/cray/pe,opt/ohpc/admin}/lmod/lmod/init/{profile,bash} \
    "$_root"/{usr/share/modules,usr/share/Modules,usr/local/Modules,opt/cray/pe/modules/default}/init/bash; do
    [[ -r $_script ]] || continue
    _muster_foreign_source "$_script"
    if declare -F module >/dev/null; then return 0; fi
  done
  muster::log::error 'no module system found: set MODULESHOME to the folder of Lmod or Environment Modules' \
    'that holds init/bash, or use no modules on this machine'
  return 1
}

# muster::modules::purge
# Unloads all modules but the sticky ones. Returns 1 if the module system fails.
muster::modules::purge() {
  muster::modules::init || return
  if ! _muster_foreign_run module purge; then
    muster::log::error "'module purge' failed: 'module list' shows what is still loaded"
    return 1
  fi
}

# muster::modules::use DIR...
# Puts folders of modulefiles at the front of MODULEPATH; the first is searched first.
# Returns 1, having added none, if one does not exist.
muster::modules::use() {
  local _dir _index
  (($#)) || return 0
  for _dir; do
    if [[ ! -d $_dir ]]; then
      muster::log::error "module folder '$_dir' does not exist: correct the path"
      return 1
    fi
  done
  muster::modules::init || return
  for ((_index = $#; _index > 0; _index--)); do
    if ! _muster_foreign_run module use "${!_index}"; then
      muster::log::error "'module use ${!_index}' failed: check that the folder can be read"
      return 1
    fi
  done
}

# muster::modules::load NAME...
# Loads modules in order. NAME is whatever `module load` takes: with a full or partial version or none, or an alias.
# Returns 1 at the first that does not end up loaded, even if `module` reports success.
muster::modules::load() {
  local _name
  (($#)) || return 0
  muster::modules::init || return
  for _name; do
    if [[ -z $_name ]] || ! _muster_foreign_run module load "$_name" || ! _muster_modules_loaded "$_name"; then
      muster::log::error "module '$_name' did not load: 'module avail' lists the choices here;" \
        "with Lmod, 'module spider $_name' says what to load first"
      return 1
    fi
  done
}

# _muster_modules_loaded NAME: whether the module that NAME stands for is loaded.
_muster_modules_loaded() {
  local _name=${1%/} _loaded=:${LOADEDMODULES-}: _shown _file _files=${_LMFILES_-}:
  if [[ $_loaded == *:"$_name"[:/]* || ($_name == */* && $_loaded == *:"$_name".*) ]]; then return 0; fi

  # An alias or a symbolic version. Lmod's `is-loaded` knows neither and Environment Modules 3 has no `is-loaded`,
  # but all head `show` with the modulefile's path.
  _shown=$(MODULES_COLOR=never _muster_foreign_run module show "$1" 2>&1) || true
  while [[ $_files ]]; do
    _file=${_files%%:*} _files=${_files#*:}
    if [[ $_file && $_shown == *[[:space:]]"$_file":* ]]; then return 0; fi
  done
  return 1
}

# _muster_modules_apply ENTRY...: a job's or a site's list, of names, `purge` and `use DIR`.
_muster_modules_apply() {
  local _entry
  for _entry; do
    case $_entry in
      purge) muster::modules::purge ;;
      'use '*) muster::modules::use "${_entry#use }" ;;
      *) muster::modules::load "$_entry" ;;
    esac || return
  done
}

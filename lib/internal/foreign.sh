# Private: running other people's shell code, which is not written for strict mode.

# _muster_foreign_run COMMAND [ARG...]: runs it in this shell with the usual IFS and without errexit, nounset, pipefail,
# noglob and noclobber, then puts the `set` options back, whatever it did to them. Its stdout goes to stderr.
_muster_foreign_run() {
  local - IFS=$' \t\n'
  set +eufC +o pipefail
  "$@" >&2 || return
}

# _muster_foreign_source FILE: sources it likewise, with no arguments. Returns 0: the last command of an
# initialisation script says nothing about its success, so callers check the effect.
_muster_foreign_source() {
  _muster_foreign_run _muster_foreign_read "$1" || true
}

_muster_foreign_read() {
  local _muster_script=$1
  shift
  # shellcheck source=/dev/null
  source "$_muster_script"
}

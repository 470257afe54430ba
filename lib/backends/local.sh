# The local backend: this process becomes the run's one slot, on this machine or in the allocation around it.
# shellcheck disable=SC2034,SC2154 # _run_* belong to the calling command, _slot_* to the runtime

# _muster_local_submit PLAN_DIR: runs it to its end. Sets _run_state and _run_code; returns the code.
_muster_local_submit() {
  source "$1/runtime.sh" batch || return 1
  _muster_slot "$1" attached
  _run_code=$? _run_state=$_slot_state
  if [[ $_slot_signal == INT ]]; then _run_interrupted=1; fi
  return "$_run_code"
}

_muster_local_by_hand() {
  local _runtime=$1/runtime.sh
  muster::log::info "to start it: bash ${_runtime@Q}"
}

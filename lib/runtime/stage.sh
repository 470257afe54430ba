# The way into a frozen runtime: `bash runtime.sh [STAGE]`, with job.env beside it.
# shellcheck disable=SC2034,SC2154 # _node_name is for the stages; _job_* come from job.env

# _muster_stage DIR [STAGE [ARG...]]
_muster_stage() {
  set -u +e
  shopt -s lastpipe
  local _dir=$1 _stage_inside=''
  [[ $_dir == /* ]] || _dir=$PWD/$_dir
  if (($# == 1)) || [[ $2 == shell ]]; then
    _slot_interactive=${2-}
    _muster_slot "$_dir" attached
  elif [[ $2 == batch ]]; then
    _muster_slot "$_dir"
  else
    source "$_dir/job.env" || return
    _muster_staged_follow
    export _MUSTER_NODE=${_MUSTER_NODE-${SLURM_NODEID:-0}}
    _node_name=${SLURMD_NODENAME:-$HOSTNAME}
    case ${_job_container[0]:+contained}:$2 in
      contained:task | contained:per_node | contained:torchrun | contained:ray_node) _muster_container_task "${@:2}" ;;
      *) "_muster_stage_$2" "${@:3}" ;;
    esac
  fi
}

# _muster_stage_ends_with PART RUNTIME [STAGE]: whether the stage needs nothing that follows this part of the runtime.
# helpers/toolkit.py makes the parts. They leave out what only some jobs use, and such a job reads on to the end.
_muster_stage_ends_with() {
  case $1:${3-} in
    rank:task | rank:per_node | rank:torchrun | rank:worker | node:node | slot:batch) ;;
    slot:) [[ $2 == "$0" ]] || return ;; # whoever sources the runtime and names no stage wants it all
    *) return 1 ;;
  esac
  source "${2%runtime.sh}./job.env" 2>/dev/null || return
  [[ -z ${_job_container[0]-}${_job_services[0]-}$_job_internet ]] || return
  [[ $1 != slot || (-z ${_job_staged[0]-} && $_job_launcher != ray) ]]
}

# The Slurm backend: submits a plan's slots, and watches them.
# shellcheck disable=SC2034,SC2154 # _run_* and _plan_* belong to the calling command; _job_* come from job.env

source "${BASH_SOURCE[0]%slurm.sh}../cli/follow.sh"
source "${BASH_SOURCE[0]%slurm.sh}../cli/submitted.sh"
source "${BASH_SOURCE[0]%slurm.sh}../runtime/queue.sh"

# _muster_slurm_submit PLAN_DIR: queues it. Sets _run_state, _run_jobs and _run_cluster.
_muster_slurm_submit() {
  _muster_slurm_queue "$1" _muster_queue_submit || return
  muster::log::info "submitted job ${_run_jobs[0]}${_run_cluster:+ on cluster $_run_cluster}${_run_jobs[1]:+, and $((${#_run_jobs[@]} - 1)) more to follow it}"
  ((_plan_wait)) || _muster_submitted_hints
}

# _muster_slurm_queue PLAN_DIR FUNCTION: has the function queue the plan's jobs, and removes a plan that is refused.
_muster_slurm_queue() {
  local _queue_stop='' _status=0
  local -a _queue_unset=("${_plan_unset[@]}")
  source "$1/job.env" || return
  trap '_queue_stop=1' INT TERM HUP
  "$2" || _status=1
  trap - INT TERM HUP
  if [[ -n $_queue_said ]]; then printf '%s\n' "$_queue_said" >&2; fi
  if ((_status)); then
    _muster_slurm_refused
    return 1
  fi
  _run_state=queued _run_jobs=("${_queue_jobs[@]}") _run_cluster=$_queue_cluster
}

_muster_slurm_refused() {
  local _what='the run directory is removed' _why='Slurm refused the job, for the reason above'
  if [[ -n $_queue_stop ]]; then
    _why=interrupted
  elif [[ $_queue_said != *error* || $_queue_said =~ timed\ out|Zero\ Bytes|Connection\ reset|Unexpected\ message ]]; then
    # When only the answer is lost, the job may be queued and will need its directory.
    _run_state=lost
    muster::log::error "sbatch gave no job id. The job may still be queued: look with squeue --me before trying again."
    return
  fi
  if ((_job_plan > 1)); then _what='the run is as it was'; fi
  _muster_submitted_discard
  muster::log::error "$_why. Nothing is queued, and $_what."
}

_muster_slurm_by_hand() {
  printf 'muster: to submit it: sbatch %q\n' "$1/submit.sh" >&2
}

# _muster_slurm_follow PLAN_DIR: prints the log until the run ends; returns its code.
_muster_slurm_follow() {
  _muster_follow "$_job_run_dir" "$_job_plan" "$_plan_attempts" _muster_slurm_state
  _muster_queue_read
  _run_jobs=("${_queue_jobs[@]}")
  if [[ -n $_run_interrupted ]]; then
    muster::log::info "stopped following; job ${_run_jobs[0]} goes on"
    _muster_submitted_hints
  elif [[ $_run_state == lost && -s $_job_run_dir/logs/slurm-${_run_jobs[-1]}.log ]]; then
    tail -n 20 "$_job_run_dir/logs/slurm-${_run_jobs[-1]}.log" >&2
  fi
  return "${_run_code:-1}"
}

# _muster_slurm_state: sets _state to what the run is if its events tell no end, and _why to Slurm's words.
# _state stays empty when the controller does not answer.
_muster_slurm_state() {
  local _answer _said _reason _waiting=''
  _state='' _why=''
  _muster_queue_read
  _answer=$(_muster_queue_states "${_queue_jobs[@]}") || return 0
  while read -r _ _said _reason; do
    _why="Slurm says $_said${_reason:+ $_reason}" _why=${_why% None}
    case $_said in
      '') _state=lost _why='Slurm no longer knows the job' ;;
      PENDING | REQUEUE* | RESV_DEL_HOLD | SPECIAL_EXIT) : "${_waiting:=$_reason}" ;;
      CANCELLED) _state=cancelled ;;
      TIMEOUT | DEADLINE) _state=exhausted ;;
      COMPLETED | FAILED | NODE_FAIL | BOOT_FAIL | OUT_OF_MEMORY | PREEMPTED) _state=lost ;;
      *) _state=running; return ;;
    esac
  done <<<"$_answer"
  if [[ -n $_waiting ]]; then
    _state=queued _why=$_waiting
  elif [[ $_state == lost && $_run_state == paused ]]; then
    _state=paused _why='nothing is queued; muster resume continues the run'
  fi
}

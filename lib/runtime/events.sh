# events.jsonl: one object a line, appended by the running slot's supervisor alone.
# shellcheck disable=SC2034,SC2154 # _run_* belong to the caller, _job_* to job.env

source "${BASH_SOURCE[0]%events.sh}../internal/json.sh"

# _muster_event NAME [KEY=TEXT|KEY:=JSON...]
_muster_event() {
  local _json _now
  printf -v _now '%(%s)T' -1
  _muster_json time:="$_now" event="$1" "${@:2}"
  printf '%s\n' "$_json" >>"$_job_run_dir/events.jsonl"
  [[ -z ${_slot_remote-} ]] || _muster_remote_event "$_json"
}

# Sets _pid_start to when this process began, which tells it from a later one with the same id.
_muster_events_pid_start() {
  local _stat=''
  local -a _fields
  read -r _stat 2>/dev/null </proc/$$/stat
  read -ra _fields <<<"${_stat##*) }"
  _pid_start=${_fields[19]-}
}

# _muster_events_read RUN_DIR PLAN: sets _run_state and _run_code from that plan's last whole event that tells a state.
# _run_code is empty until the run has ended.
_muster_events_read() {
  local _line _value
  while IFS= read -r _line; do
    _line=${_line##*'{"time": '}
    if [[ $_line == *'"plan": '"$2",*'}' ]] && _muster_json_get "$_line" state; then
      _run_state=$_value
      _muster_json_get "$_line" exit_code
      _run_code=$_value
    fi
  done <"$1/events.jsonl"
}

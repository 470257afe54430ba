# An SSH SOCKS5 tunnel from a node without internet to a host that has it.

source "${BASH_SOURCE[0]%tunnel.sh}log.sh"
source "${BASH_SOURCE[0]%tunnel.sh}cleanup.sh"
source "${BASH_SOURCE[0]%tunnel.sh}internal/process.sh"
source "${BASH_SOURCE[0]%tunnel.sh}internal/tunnel_keeper.sh"
source "${BASH_SOURCE[0]%tunnel.sh}site.sh"

# muster::tunnel::start [--host HOST] [--user USER] [--port PORT] [--key FILE] [--listen ADDRESS] [-- SSH_OPTION...]
# Opens a tunnel on a free port, returns once a connection through it has worked, and exports MUSTER_SOCKS_URL
# (socks5h://127.0.0.1:PORT). It reconnects on that port when it drops, and ends with muster::cleanup or this shell.
# The host's key must be known already. The nodes of a job step take turns, eight a second, and a busy host is tried
# again for a minute. Does nothing if this shell has a tunnel.
#   --host HOST       default: the site's internet.host; a name from ~/.ssh/config works too
#   --key FILE        default: $SSH_KEY, else your agent and ssh's usual keys
#   --listen ADDRESS  in place of loopback, to share it with other nodes, and with everyone who can reach ADDRESS
# Returns 1 with the cause if there is no tunnel, and 2 for a bad option.
muster::tunnel::start() {
  local _host='' _user='' _ssh_port='' _key=${SSH_KEY-} _listen=127.0.0.1 _given=("$@") _ssh=()
  while (($#)); do
    case $1:${2:+given} in
      --host:given) _host=$2 ;;
      --user:given) _user=$2 ;;
      --port:given) _ssh_port=$2 ;;
      --key:given) _key=$2 ;;
      --listen:given) _listen=$2 ;;
      --:*) shift && break ;;
      *) _muster_tunnel_usage "unknown option or missing value: $1" || return ;;
    esac
    shift 2
  done
  [[ -z ${_muster_tunnel_keeper-} ]] || return 0
  [[ $_host ]] || _host=$(muster::site::get internet.host) ||
    _muster_tunnel_usage 'name the host to tunnel to, or load a site that does' || return
  [[ ${_ssh_port:-22} =~ ^[1-9][0-9]{0,4}$ ]] || _muster_tunnel_usage "--port cannot be $_ssh_port" || return
  _muster_tunnel_command "$@" || return
  _muster_tunnel_open || return
  _muster_tunnel_options=(--host "$_host" "${_given[@]}")
  if [[ $_listen != 127.* ]]; then
    muster::log::warn "the tunnel at ${MUSTER_SOCKS_URL#*//} has no password: anyone who can reach that address can" \
      "make connections from $_host in your name"
  fi
}

# muster::tunnel::stop
# Ends this shell's tunnel, if it has one, and unsets MUSTER_SOCKS_URL. Returns 0.
muster::tunnel::stop() {
  [[ ${_muster_tunnel_keeper-} ]] || return 0
  if ! read -r -t 0 -u "$_muster_tunnel_news"; then kill -VTALRM "$_muster_tunnel_keeper" 2>/dev/null || true; fi
  while read -r -t 5 -u "$_muster_tunnel_news" _; do :; done # its end closes the pipe
  exec {_muster_tunnel_news}<&-
  unset MUSTER_SOCKS_URL _muster_tunnel_keeper _muster_tunnel_news _muster_tunnel_options
}

_muster_tunnel_usage() {
  muster::log::error "$1; usage: muster::tunnel::start [--host HOST] [--user USER] [--port PORT] [--key FILE]" \
    '[--listen ADDRESS] [-- SSH_OPTION...]'
  return 2
}

# _muster_tunnel_fail WORD...: says why there is no tunnel; as a warning if the caller can do without.
_muster_tunnel_fail() {
  "muster::log::${_muster_internet_level:-error}" "no tunnel from ${SLURMD_NODENAME:-$HOSTNAME} to $_host:" "$@"
  return 1
}

# _muster_tunnel_command [SSH_OPTION...]: sets _ssh. Of two values for one option, ssh takes the first.
_muster_tunnel_command() {
  type -P ssh >/dev/null || _muster_tunnel_fail 'ssh is not on PATH' || return
  [[ -z $_key || (-f $_key && -r $_key) ]] ||
    _muster_tunnel_fail "cannot read the key $_key; name another (internet.key, --key or SSH_KEY)" || return
  # ssh runs LocalCommand once it has logged in and listens.
  _ssh=(ssh -N -T -a -x -o BatchMode=yes -o StrictHostKeyChecking=yes -o ExitOnForwardFailure=yes -o ControlPath=none
    -o LogLevel=INFO -o PermitLocalCommand=yes -o 'LocalCommand=echo : muster-listening' "$@"
    -o ConnectTimeout=15 -o ServerAliveInterval=10 -o ServerAliveCountMax=6)
  if [[ $_user ]]; then _ssh+=(-l "$_user"); fi
  if [[ $_ssh_port ]]; then _ssh+=(-p "$_ssh_port"); fi
  if [[ $_key ]]; then _ssh+=(-i "$_key" -o IdentitiesOnly=yes); fi
}

# Starts the keeper and waits for its verdict. A caller that names a descriptor in _muster_tunnel_cancel gives up
# as soon as that can be read.
_muster_tunnel_open() {
  local _owner=$BASHPID _line _verdict _detail
  exec {_muster_tunnel_news}< <(_muster_spawn _muster_tunnel_keep </dev/null)
  read -r -u "$_muster_tunnel_news" _muster_tunnel_keeper || true
  _muster_on_cleanup muster::tunnel::stop
  until _muster_process_hear "$_muster_tunnel_news" "${_muster_tunnel_cancel:+1}"; do
    (($? > 128)) || break
    if [[ ${_muster_tunnel_cancel-} ]] && read -r -t 0 -u "$_muster_tunnel_cancel"; then break; fi
  done
  _verdict=${_line%% *} _detail=${_line#* }
  if [[ $_verdict != ready ]]; then
    muster::tunnel::stop
    _muster_tunnel_fail "${_detail:-it was stopped while it connected}"
    return 1
  fi
  export MUSTER_SOCKS_URL=socks5h://$_listen:$_detail
}

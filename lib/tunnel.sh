# An SSH SOCKS5 tunnel from a node without internet to a host that has it.
# shellcheck disable=SC2154 # _port is set by _muster_dist_port

source "${BASH_SOURCE[0]%tunnel.sh}log.sh"
source "${BASH_SOURCE[0]%tunnel.sh}cleanup.sh"
source "${BASH_SOURCE[0]%tunnel.sh}dist.sh"
source "${BASH_SOURCE[0]%tunnel.sh}internal/process.sh"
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

# --- The keeper: a process that owns ssh. It prints its id, then `ready PORT` or `failed CAUSE`.

_muster_tunnel_keep() {
  local _port _child='' _output _said='' _tries=0 _turn=$((${SLURM_NODEID:-0} * 125)) IFS=$' \t\n'
  set +eu
  _muster_undo=()
  trap : INT TERM HUP PIPE USR1 USR2 # a job that is told to stop may still have a checkpoint to upload
  trap _muster_tunnel_quit VTALRM # one that no scheduler sends
  echo "$BASHPID"
  _muster_tunnel_pause "$_turn"
  local _deadline=$((SECONDS + ${_MUSTER_TUNNEL_PATIENCE:-60}))
  until _muster_dist_port && _muster_tunnel_connect; do
    if ! _muster_tunnel_transient || ((SECONDS >= _deadline)); then
      echo " failed $(_muster_tunnel_cause)"
      _muster_tunnel_quit
    fi
    if ((_tries == 3)) && [[ ${_MUSTER_TUNNEL_PATIENCE-} ]]; then muster::log::warn "still trying $_host: $_said"; fi
    _muster_tunnel_back_off
  done
  muster::cleanup # the port is held by listening on it now
  echo " ready $_port"
  while :; do
    while _muster_tunnel_hear; do :; done
    _child='' _tries=0
    muster::log::warn "the tunnel to $_host dropped; reconnecting"
    _muster_tunnel_back_off
    until _muster_tunnel_connect; do
      if ((_tries == 3)); then muster::log::warn "the tunnel to $_host is still down: $(_muster_tunnel_cause)"; fi
      _muster_tunnel_back_off
    done
    muster::log::info "the tunnel to $_host is back"
  done
}

# A shell that has ended and is not reaped yet still takes signals, but has no root folder.
_muster_tunnel_mind_owner() {
  if [[ -d /proc/self ]]; then [[ -e /proc/$_owner/root ]]; else kill -0 "$_owner" 2>/dev/null; fi || _muster_tunnel_quit
}

_muster_tunnel_quit() {
  _muster_tunnel_hang_up
  muster::cleanup
  exit 0
}

_muster_tunnel_hang_up() {
  if [[ $_child ]]; then kill "$_child" 2>/dev/null; fi
  if [[ $_output ]]; then
    while read -r -t 1 -u "$_output" _; do :; done
    exec {_output}<&-
  fi
  _child='' _output=''
}

# One try. On a failure, _said holds ssh's messages.
_muster_tunnel_connect() {
  local _line
  _muster_tunnel_hang_up
  _said=''
  exec {_output}< <(SHELL=/bin/sh exec "${_ssh[@]}" -D "$_listen:$_port" -- "$_host" 2>&1)
  _child=$!
  while _muster_tunnel_hear; do
    case $_line in
      *muster-listening) if _muster_tunnel_probe "$_listen" "$_port" "${_ssh_port:-22}"; then return 0; fi ;;
      *'open failed: connect failed'*) return 0 ;; # the far side did connect for us, to a port where its sshd is not
      *'open failed'*) _said=$_line && _muster_tunnel_hang_up && return 1 ;;
      *[[:alpha:]]*) _said+="$_line " ;;
    esac
  done
  _child=''
  return 1
}

# Sets _line to ssh's next line. Fails once ssh has ended.
_muster_tunnel_hear() {
  until _muster_process_hear "$_output" 1; do
    (($? > 128)) || return 1
    _muster_tunnel_mind_owner
  done
  _line=${_line%$'\r'}
}

# _muster_tunnel_probe ADDRESS PORT FAR_PORT: connects through the tunnel to a port on the far side's own loopback.
# ssh answers a SOCKS request only once the connection stands. `read` drops the zeros of an answer, leaving its 5.
_muster_tunnel_probe() (
  printf -v _far '\\x%02x\\x%02x' $(($3 / 256)) $(($3 % 256))
  exec 3<>"/dev/tcp/$1/$2" && printf '\5\1\0' >&3 && read -r -n 1 -t 15 -u 3 _ &&
    printf '\5\1\0\1\177\0\0\1%b' "$_far" >&3 && read -r -n 1 -t 15 -u 3 _answer && [[ $_answer == $'\5' ]]
) 2>/dev/null

# Waits about twice as long each time, up to a minute, and never just as long as another node.
_muster_tunnel_back_off() {
  local _most=$((500 << (_tries < 7 ? _tries : 7)))
  _tries=$((_tries + 1))
  _muster_tunnel_pause $((_most / 2 + (RANDOM ^ BASHPID) % (_most / 2)))
}

# _muster_tunnel_pause MILLISECONDS: in slices, since a trap waits for `sleep`.
_muster_tunnel_pause() {
  local _left
  for ((_left = $1; _left > 0; _left -= 125)); do
    _muster_tunnel_mind_owner
    sleep 0.125
  done
}

# Whether another try may help: sshd turns logins away when it has too many at once, or someone took our port.
# A host that is known to have worked (_MUSTER_TUNNEL_PATIENCE) may also be down for a while.
_muster_tunnel_transient() {
  local _pattern='exchange_identification|banner exchange|Connection (closed|reset) by|Address already in use|Temporary failure'
  _pattern+=${_MUSTER_TUNNEL_PATIENCE:+'|ssh: connect to host'}
  [[ $_said =~ $_pattern ]]
}

_muster_tunnel_cause() {
  local _login="ssh ${_ssh_port:+-p $_ssh_port }${_user:+$_user@}$_host"
  case $_said in
    *'IDENTIFICATION HAS CHANGED'*) echo "its host key is not the one in known_hosts; ask the site why before you replace it" ;;
    *'Host key verification failed'*) echo "its host key is not known; run \`$_login\` once, and check the fingerprint" ;;
    *'UNPROTECTED PRIVATE KEY'*) echo "ssh ignores a key that others can read; run chmod 600 on ${_key:-it}" ;;
    *'Permission denied'* | *'Too many authentication failures'*)
      echo "it refused ${_key:+the key }${_key:-your keys}; \`$_login\` must work without a password or passphrase." \
        "Name a key with internet.key or SSH_KEY, or load it into an agent"
      ;;
    *'administratively prohibited'*) echo 'it does not allow TCP forwarding; ask the site for its way to the internet' ;;
    *) echo "${_said:-ssh ended without a message}" ;;
  esac
}

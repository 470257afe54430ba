# The `internet` key: a proxy's variables, or a tunnel on each node with the ranks hooked into it.
# shellcheck disable=SC2034,SC2154 # _job_* come from job.env, _slot_* from slot.sh

# The supervisor, before setup: learns which addresses are the job's own, and exports what follows from that.
_muster_internet_survey() {
  local -a _nodes _addresses
  local _value
  [[ $_job_internet == proxy || $_job_internet == tunnel ]] || return 0
  _muster_site_value network.master_suffix || _value='' # the site's variables are not set yet
  MUSTER_MASTER_SUFFIX=${MUSTER_MASTER_SUFFIX-$_value} _muster_net_nodes "$_job_nodes" ||
    { _muster_slot_fail 1 "cannot list the job's nodes"; return 1; }
  "_muster_internet_survey_$_job_internet"
}

_muster_internet_survey_proxy() {
  local _name IFS=,
  # Few clients understand ranges, and a variable holds 128 KiB at most.
  local -a _direct=(localhost 127.0.0.1 127.0.0.0/8 "${_job_no_proxy[@]}" "${_nodes[@]:0:2000}" "${_addresses[@]:0:2000}")
  _direct+=(${no_proxy:+"$no_proxy"})
  for _name in {http,https,ftp,all}_proxy; do export "$_name=$_job_proxy_url" "${_name^^}=$_job_proxy_url"; done
  export no_proxy="${_direct[*]}" NO_PROXY="${_direct[*]}"
}

_muster_internet_survey_tunnel() {
  local _address
  local -A _networks=()
  for _address in "${_addresses[@]}"; do
    if [[ $_address != *[!0-9.]* ]]; then _networks[${_address%.*}.0/24]=1; fi
  done
  unset MUSTER_SOCKS_URL _MUSTER_TUNNEL_PATIENCE # a job that submitted this one may have had a tunnel
  # A login node's restart must not end a run that is days old.
  if [[ -n $_past_state && $_job_internet_level != warn ]]; then export _MUSTER_TUNNEL_PATIENCE=1800; fi
  export _MUSTER_PEERS="${_addresses[*]:0:2}" _MUSTER_NETWORKS="${!_networks[*]}"
}

# The supervisor, after setup: opens the one tunnel of `shared: true`, on its address towards the nodes.
_muster_internet_share() {
  [[ $_job_internet == tunnel ]] && ((_job_tunnel_shared)) || return 0
  local _device _source _muster_internet_level=$_job_internet_level
  _muster_net_route "${_MUSTER_PEERS##* }" || _source=${_MUSTER_PEERS%% *}
  muster::tunnel::start --listen "$_source" "${_job_tunnel_options[@]}" 2>&"$_slot_out" && return 0
  [[ $_job_internet_level == warn ]] || { _muster_slot_fail 1 'the shared tunnel did not open'; return 1; }
}

# Makes the array _addresses numeric. Under proxychains, a name would be reached by way of the login node.
_muster_internet_numbers() {
  local _at _address
  [[ $_job_internet == tunnel ]] && ((_job_nodes > 1)) || return 0
  for _at in "${!_addresses[@]}"; do
    _muster_net_resolve "${_addresses[_at]}"
    if [[ $_address == 127.* ]]; then _address=${_MUSTER_PEERS%% *}; fi # this machine's own name
    _addresses[_at]=$_address
  done
}

# A node's agent: opens the node's tunnel, and adds the way to it to the node's copy of job.env.
_muster_internet_node() {
  local _muster_tunnel_cancel=0 _device _source _peer
  [[ $_job_internet == tunnel ]] || return 0
  if ((_job_tunnel_shared)) && [[ -z ${MUSTER_SOCKS_URL-} ]]; then return 0; fi # the job does without
  MUSTER_SCRATCH=$_dir _muster_internet_open || { [[ $_job_internet_level == warn ]]; return; }
  {
    declare -p MUSTER_SOCKS_URL "${!PROXYCHAINS_@}" _muster_proxychains_{program,library}
    # gloo would listen on the address of this node's own name, which proxychains says is 127.0.0.1.
    for _peer in $_MUSTER_PEERS; do
      if _muster_net_route "$_peer" && [[ $_device != lo ]]; then
        printf '[[ -v GLOO_SOCKET_IFNAME ]] || export GLOO_SOCKET_IFNAME=%q\n' "$_device"
      fi
    done
  } | sed 's/^declare /&-g /' >>"$_dir/job.env"
}

# _muster_internet_hook NAME STEP...: sends the programs that a hook's steps start through a tunnel. Setup and teardown
# open one of their own: they run beside the supervisor, which need not be on one of the nodes.
_muster_internet_hook() {
  [[ $_job_internet == tunnel ]] && (($# > 1)) || return 0
  case $1 in
    node_setup) [[ ${_muster_proxychains_library-} ]] || return 0 ;;
    setup) _muster_internet_open || { [[ $_job_internet_level == warn ]]; return; } ;;
    teardown) _MUSTER_TUNNEL_PATIENCE='' _job_internet_level=warn _muster_internet_open || return 0 ;;
  esac
  muster::proxychains::preload
}

# A hook's end. What it exports must not hook muster's own processes.
_muster_internet_unhook() {
  [[ $_job_internet == tunnel ]] || return 0
  _muster_proxychains_unload
  _muster_proxychains_undo
  muster::tunnel::stop
}

_muster_internet_open() {
  local _network _options=("${_job_proxychains_options[@]}") _muster_internet_level=$_job_internet_level
  for _network in $_MUSTER_NETWORKS; do _options+=(--direct "$_network"); done
  if [[ -z ${MUSTER_SOCKS_URL-} ]]; then muster::tunnel::start "${_job_tunnel_options[@]}" || return; fi
  muster::proxychains::setup "${_options[@]}" || { muster::tunnel::stop; return 1; }
}

# For `muster check`: tries each part of a tunnel from this machine.
_muster_internet_rehearse() {
  [[ $_job_internet == tunnel ]] || return 0
  unset MUSTER_SOCKS_URL
  MUSTER_SOCKS_URL=socks5h://127.0.0.1:1080 \
    _muster_rehearse internet.proxychains 0 muster::proxychains::setup "${_job_proxychains_options[@]}"
  _muster_rehearse internet.host 0 muster::tunnel::start "${_job_tunnel_options[@]}"
  muster::cleanup
}

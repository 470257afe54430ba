# NCCL, RCCL and libfabric settings for the network between nodes.

source "${BASH_SOURCE[0]%nccl.sh}log.sh"
source "${BASH_SOURCE[0]%nccl.sh}internal/paths.sh"
source "${BASH_SOURCE[0]%nccl.sh}env.sh"

# muster::nccl::fabric
# Prints infiniband, slingshot, efa or ethernet: $MUSTER_FABRIC if set, else what this machine has. RoCE counts as
# ethernet, and so does InfiniBand with no active port. Returns 2 if $MUSTER_FABRIC is none of the four.
muster::nccl::fabric() {
  local _fabric=''
  _muster_nccl_choose || return
  printf '%s\n' "$_fabric"
}

# muster::nccl::setup [--fabric F] [--debug] [--no-gdr] [--algo ALGO] [--plugin DIR]
# Exports the fabric's settings where unset, and FI_EFA_USE_DEVICE_RDMA=1 if MUSTER_EFA_RDMA=1. The options beat a
# site's variables, which beat the fabric's; a variable that you set beats all, with a warning if an option differs.
#   --fabric F    in place of muster::nccl::fabric
#   --debug       verbose NCCL and libfabric; with MUSTER_RUN_DIR, NCCL writes a file per process in its logs/nccl
#   --no-gdr      no GPUDirect RDMA: NCCL_NET_GDR_LEVEL=0
#   --algo ALGO   NCCL_ALGO, such as Tree or Ring
#   --plugin DIR  puts the library folder of a network plugin, such as aws-ofi-nccl, first on LD_LIBRARY_PATH
# Returns 1 if DIR holds no plugin or the log folder cannot be made, and 2 for a bad option; nothing is exported then.
muster::nccl::setup() {
  local _fabric='' _debug='' _plugin='' _chosen=() _pair
  while (($#)); do
    case $1:${2:+given} in
      --debug:*) _debug=1 ;;
      --no-gdr:*) _chosen+=(NCCL_NET_GDR_LEVEL=0) ;;
      --fabric:given) _fabric=$2 && shift ;;
      --algo:given) _chosen+=("NCCL_ALGO=$2") && shift ;;
      --plugin:given) _plugin=$2 && shift ;;
      *)
        muster::log::error "unknown option or missing value: $1; usage: muster::nccl::setup [--fabric F] [--debug]" \
          '[--no-gdr] [--algo ALGO] [--plugin DIR]'
        return 2
        ;;
    esac
    shift
  done
  _muster_nccl_choose || return
  if [[ $_plugin ]]; then _muster_nccl_find_plugin || return; fi
  if [[ $_debug ]]; then _muster_nccl_debug || return; fi

  if [[ $_plugin ]]; then _muster_paths_prepend LD_LIBRARY_PATH "$_plugin"; fi
  for _pair in "${_chosen[@]}"; do _muster_nccl_override "${_pair%%=*}" "${_pair#*=}"; done
  if [[ ${MUSTER_EFA_RDMA-} == 1 ]]; then muster::env::default FI_EFA_USE_DEVICE_RDMA=1; fi
  _muster_nccl_defaults
}

# _muster_nccl_defaults: the settings of $_fabric. On InfiniBand and Ethernet (with or without RoCE), NCCL's own choice
# of interface is the safer one. NCCL_NET stays unset, because NCCL does not start without the plugin that it names.
_muster_nccl_defaults() {
  case $_fabric in
    infiniband)
      # 17 s for each try, where NCCL's default of 1 or 4 s is too little on a large, busy network.
      muster::env::default NCCL_IB_TIMEOUT=22
      ;;
    slingshot)
      muster::env::default NCCL_CROSS_NIC=1 NCCL_NET_GDR_LEVEL=PHB FI_MR_CACHE_MONITOR=userfaultfd \
        FI_CXI_DEFAULT_CQ_SIZE=131072 FI_CXI_DISABLE_HOST_REGISTER=1 FI_CXI_RX_MATCH_MODE=hybrid
      if _muster_nccl_has 'net/hsn*/operstate' up; then muster::env::default NCCL_SOCKET_IFNAME=hsn; fi
      ;;
    efa)
      # With huge pages, forking data loader workers runs out of memory.
      muster::env::default FI_EFA_USE_HUGE_PAGE=0
      if _muster_nccl_has_efa; then muster::env::default FI_PROVIDER=efa; fi
      if _muster_nccl_has 'net/e*/operstate' up; then muster::env::default 'NCCL_SOCKET_IFNAME=^lo,docker,veth'; fi
      ;;
  esac
}

# _muster_nccl_choose: checks the caller's _fabric, after filling it in if it is empty.
_muster_nccl_choose() {
  _fabric=${_fabric:-${MUSTER_FABRIC-}}
  case $_fabric in
    infiniband | slingshot | efa | ethernet) ;;
    '') _muster_nccl_detect ;;
    *)
      muster::log::error "unknown fabric '$_fabric': --fabric and MUSTER_FABRIC take" \
        'infiniband, slingshot, efa or ethernet'
      return 2
      ;;
  esac
}

_muster_nccl_detect() {
  local _found _port
  _fabric=ethernet
  _muster_paths_glob "${_MUSTER_SYSFS:-/sys}/class/cxi" 'cxi*'
  if ((${#_found[@]})); then
    _fabric=slingshot
  elif _muster_nccl_has_efa; then
    _fabric=efa
  else
    _muster_paths_glob "${_MUSTER_SYSFS:-/sys}/class/infiniband" '*/ports/*'
    for _port in "${_found[@]}"; do
      if _muster_nccl_reads "$_port/link_layer" InfiniBand && _muster_nccl_reads "$_port/state" '4: ACTIVE'; then
        _fabric=infiniband
        break
      fi
    done
  fi
}

# EFA devices have various names, so they are known by Amazon's PCI vendor id.
_muster_nccl_has_efa() {
  _muster_nccl_has 'infiniband/*/device/vendor' 0x1d0f
}

# _muster_nccl_has PATTERN TEXT: whether any such file under /sys/class holds TEXT.
_muster_nccl_has() {
  local _found _file
  _muster_paths_glob "${_MUSTER_SYSFS:-/sys}/class" "$1"
  for _file in "${_found[@]}"; do
    if _muster_nccl_reads "$_file" "$2"; then return 0; fi
  done
  return 1
}

# _muster_nccl_reads FILE TEXT
_muster_nccl_reads() {
  local _line
  IFS= read -r _line 2>/dev/null <"$1" && [[ $_line == "$2" ]]
}

# _muster_nccl_find_plugin: turns the caller's _plugin into the folder that holds the library.
_muster_nccl_find_plugin() {
  local _dir _found _suffix
  _muster_paths_absolute _plugin
  for _dir in "$_plugin"/{lib,lib64,"lib/$HOSTTYPE-linux-gnu"} "$_plugin"; do
    _muster_paths_glob "$_dir" 'lib[nr]ccl-net*.so'
    ((${#_found[@]})) || continue
    _plugin=$_dir
    if [[ ! -e $_dir/libnccl-net.so && ! -e $_dir/librccl-net.so ]]; then
      # NCCL loads libnccl-net-ofi.so and its like only when told the suffix.
      _suffix=${_found[0]##*ccl-net-}
      _chosen+=("NCCL_NET_PLUGIN=${_suffix%.so}")
    fi
    return 0
  done
  muster::log::error "no network plugin in $_plugin: give the folder whose lib holds libnccl-net.so or librccl-net.so"
  return 1
}

# _muster_nccl_debug: adds the settings of --debug to the caller's _chosen.
_muster_nccl_debug() {
  local _dir=${MUSTER_RUN_DIR-}
  _chosen+=(NCCL_DEBUG=INFO 'NCCL_DEBUG_SUBSYS=INIT,COLL' FI_LOG_LEVEL=warn)
  [[ $_dir ]] || return 0
  _muster_paths_absolute _dir
  _muster_env_mkdir "$_dir/logs/nccl" || return
  _chosen+=("NCCL_DEBUG_FILE=${_dir//%/%%}/logs/nccl/%h.%p.log")
}

# _muster_nccl_override NAME VALUE: exports it if NAME is unset or comes from the site.
_muster_nccl_override() {
  if [[ ! -v $1 || " ${_muster_site_set-} " == *" $1 "* ]]; then
    export "$1=$2"
  elif [[ ${!1} != "$2" ]]; then
    muster::log::warn "$1 is already set, and stays as it is: unset it to get $1=$2"
  fi
}

"""The long options of sbatch, up to Slurm 26.11, and how a job file may set each."""

from __future__ import annotations

from ..formats.tree import Node
from . import kinds
from .kinds import Kind

BARE = (
    "consolidate_segments contiguous hold ignore_pbs no_requeue overcommit oversubscribe reboot spread_job "
    "spread_segments stepmgr use_min_nodes"
).split()
BARE_OR_VALUED = "exclusive get_user_env nice no_kill oom_kill_step propagate requeue resv_ports".split()
_LISTS = "clusters dependency exclude gres licenses mail_type nodelist partition qos reservation".split()
_VALUED = (
    "account acctg_freq batch bb bbf begin cluster_constraint comment constraint container container_id core_spec "
    "cores_per_socket cpu_freq cpus_per_gpu deadline delay_boot distribution export export_file extra "
    "extra_node_info gid gpu_bind gpu_freq gpus_per_node gres_flags hint job_name kill_on_invalid_dep mail_user "
    "mcs_label mem mem_bind mem_per_cpu mem_per_gpu mem_update mincpus network nodefile ntasks_per_core "
    "ntasks_per_socket power prefer priority profile resources runtime segment signal sockets_per_node switches "
    "thread_spec threads_per_core tmp tres_bind tres_per_task uid wait_all_nodes wckey"
).split()

_SHAPE = "the number of tasks follows from launch.nodes and launch.procs_per_node"
_GPUS = "write launch.gpus_per_node, and launch.gpu_bind to give each rank its own"
_LOG = "the log is always in the run directory; move that with output_root"

# Options that would contradict the rest of the job, with what to do instead.
OURS = {
    "nodes": "write launch.nodes",
    "ntasks_per_node": "write launch.procs_per_node",
    **dict.fromkeys(("ntasks", "ntasks_per_gpu"), _SHAPE),
    **dict.fromkeys(("gpus", "gpus_per_task", "gpus_per_socket"), _GPUS),
    **dict.fromkeys(("output", "error", "open_mode"), _LOG),
    "input": "redirect in the command: PROGRAM < FILE",
    "chdir": "write workdir",
    "wrap": "write command",
    "wait": "use muster run --wait",
    "test_only": "use muster run --dry-run",
    "array": "the elements of an array would share one run directory; submit a run for each",
    **dict.fromkeys(("parsable", "quiet", "verbose", "help", "usage", "version"), "remove it"),
}


def _bare_or_valued(node: Node, key: str) -> Node:
    value = kinds.line(node, key)
    return kinds.FLAG.check(value, key) if value.text.lower() in kinds.TRUE + kinds.FALSE else value


EITHER = Kind("true, false or a value", _bare_or_valued)

SWITCHES = (kinds.FLAG, EITHER)

KINDS = {
    **dict.fromkeys(BARE, kinds.FLAG),
    **dict.fromkeys(BARE_OR_VALUED, EITHER),
    **dict.fromkeys(_LISTS, kinds.JOINED),
    **dict.fromkeys(_VALUED, kinds.LINE),
    "time_min": kinds.DURATION,
}

# Traces ten steps of hyperpod-trainium.yaml, compiles their graphs in parallel into the cache, and then starts that job.
# A trace computes nothing real. As a run of its own, it cannot leave a checkpoint for the training to load.
extends: hyperpod-trainium.yaml

launch:
  launcher: per_node    # neuron_parallel_compile runs once on each node, around torchrun

command: >-
  neuron_parallel_compile torchrun
  --nnodes "$MUSTER_NODES" --node-rank "$NODE_RANK" --master-addr "$MASTER_ADDR" --master-port "$MASTER_PORT"
args:
  - --nproc-per-node=${muster:launch.procs_per_node}
  - train.py
  - --checkpoints: ${muster:run_dir}/checkpoints
  - --steps: 10

then:
  - {config: hyperpod-trainium.yaml}

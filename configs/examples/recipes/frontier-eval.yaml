# Follows frontier-cooldown.yaml, on one node. evaluate.py is yours.
extends: frontier-pretrain.yaml
command: python evaluate.py --checkpoints "$MUSTER_PARENT_RUN_DIR/checkpoints" --out "$MUSTER_RUN_DIR/metrics.json"

launch:
  nodes: 1

slurm:
  time: 2h        # the most that one node gets

internet: true    # OLCF's proxy, for the benchmarks' data
resume: null
then: null

# Five days of pre-training on 256 nodes of Frontier, then a cooldown, then an evaluation. Submit it from Orion.
# train.py is yours. It loads the newest checkpoint in --checkpoints, and on USR1 it saves and exits 0.
site: frontier
command: python train.py --checkpoints "$MUSTER_CHECKPOINT_DIR"

launch:
  nodes: 256                    # 8 ranks each. From 184 nodes on, a job may last 12 hours

slurm:
  account: abc123

code: {snapshot: true}          # all three jobs run the code as it is now
activate: train-env.tar.gz      # from conda-pack; broadcast to each node's NVMe
nccl:
  plugin: aws-ofi-rccl.tar.gz   # holds lib/librccl-net.so, without which RCCL falls back to TCP

resume:
  budget: 5d                    # ten slots
  grace: 10m                    # for the last checkpoint of each
  retries: 10
  stall: 30m

then:
  - {config: frontier-cooldown.yaml, when: [success, exhausted]}

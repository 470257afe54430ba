# A Hydra program on two nodes of a Hygon DCU cluster. train.py and conf/ are yours.
# Hydra's own overrides go after `--` on muster's command line.
site: hygon-dcu
command: python train.py
args:
  --config-path: conf                             # Hydra starts at train.py's folder
  --config-name: train
  hydra.run.dir=: "'${muster:run_dir}/hydra'"     # one folder for all ranks; the inner quotes are for Hydra

launch:
  nodes: 2
  gpus_per_node: 4                                # asked for as dcu:4, with a task for each

slurm:
  partition: dcu                                  # names differ between clusters; see sinfo
  time: 24h
  cpus_per_task: 8

modules: [purge, compiler/dtk/25.04]              # the DTK that your PyTorch was built for
activate: ~/envs/train
code: {snapshot: true}                            # conf/ is frozen too

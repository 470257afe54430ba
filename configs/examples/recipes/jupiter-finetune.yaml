# Fine-tuning on 24 nodes of JUPITER: one Ray cluster of 96 GH200s, which reaches Hugging Face and W&B through a tunnel.
# finetune.py is yours. It calls ray.init(), and runs once, beside Ray's head.
site: jupiter
command: python finetune.py --storage "$MUSTER_CHECKPOINT_DIR"

launch:
  launcher: ray
  nodes: 24

slurm:
  account: abc
  time: 12h                       # the most that the booster gives

activate: ~/envs/finetune         # made on JUPITER, whose CPUs are Arm; it has Ray
env_files: [~/.secrets.env]       # HF_TOKEN and WANDB_API_KEY
require_env: [HF_TOKEN]
env:
  HF_HOME: $MUSTER_SUBMIT_DIR/hf  # submit from your scratch under /e: models do not fit in a home
  WANDB_MODE: online              # the site's default is offline

internet:                         # JSC forbids private keys on its systems, so ask its support first
  key: ~/.ssh/id_inside
  proxychains: ~/opt/proxychains

ray:
  object_store_memory: 40G        # on each node
  timeout: 10m

# Follows frontier-pretrain.yaml: the same job, from its last checkpoint, with the learning rate going to zero.
extends: frontier-pretrain.yaml
command: python train.py --checkpoints "$MUSTER_CHECKPOINT_DIR" --cooldown-from "$MUSTER_PARENT_RUN_DIR/checkpoints"

resume:
  budget: 12h

then:
  - {config: frontier-eval.yaml}

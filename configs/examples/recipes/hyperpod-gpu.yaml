# Training in a container on four p5 nodes of a HyperPod Slurm cluster. Submit it from /fsx. train.py is yours.
site: hyperpod
command: python train.py --data /fsx/data --checkpoints "$MUSTER_CHECKPOINT_DIR"

launch:
  instance_type: ml.p5.48xlarge     # gives 8 ranks a node, and EFA's variables
  nodes: 4

container:
  image: /fsx/images/pytorch.sqsh   # from `enroot import`, of an image with EFA's libraries, such as AWS's pytorch-training
  mounts: [/fsx/data:/fsx/data:ro]

resume:
  retries: 5                        # after a crash, a hang or a dead node
  stall: 30m

# Training in a container on four Trainium nodes of a HyperPod Slurm cluster. train.py is yours.
# For a new model, batch size or number of nodes, submit hyperpod-precompile.yaml, which starts this job when it is done.
site: hyperpod
command: python train.py --checkpoints "$MUSTER_CHECKPOINT_DIR"

launch:
  instance_type: ml.trn1.32xlarge   # gives a rank for each of its 32 Neuron cores, and EFA's variables
  nodes: 4
  launcher: torchrun

container:
  image: /fsx/images/neuronx.sqsh   # from `enroot import` of AWS's pytorch-training-neuronx
  mounts: [/fsx/neuron-cache]       # make this folder first

env:
  NEURON_COMPILE_CACHE_URL: /fsx/neuron-cache     # all nodes share it, and both jobs
  NEURON_CC_FLAGS: --model-type=transformer       # part of the cache's key

"""Fit a small network to a synthetic function with DistributedDataParallel.

It imports nothing from muster: settings, ranks and the checkpoint folder all come from the environment.
Started some other way, it takes the settings in ddp.yaml, and keeps checkpoints in outputs/checkpoints.
Warned by SIGUSR1 that its time is up, it saves and exits; started again, it goes on from its newest checkpoint.
"""

from __future__ import annotations

import gc
import os
import signal
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.nn  # imported later, it would keep the process group alive, whose threads can abort the exit
import yaml
from torch import nn

FEATURES = 16

warnings: list[int] = []  # the signals that have come


def pick_device() -> torch.device:
    """A GPU if the job has one for each rank, else the CPU: NCCL cannot share a GPU between ranks."""
    gpus = int(os.environ.get("MUSTER_GPUS_PER_NODE", torch.cuda.device_count()))
    if gpus < int(os.environ.get("LOCAL_WORLD_SIZE", "1")) or not torch.cuda.is_available():
        return torch.device("cpu")
    # A rank that is bound to its GPU sees only that one, as number 0.
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    torch.cuda.set_device(device)
    return device


def make_batch(seed: int, step: int, size: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The whole batch of a step, the same on every rank and after a restart."""
    x = torch.randn(size, FEATURES, generator=torch.Generator().manual_seed(seed * 1_000_003 + step))
    return x, torch.sin(x[:, 0]) + x[:, 1] * x[:, 2]


def save(folder: Path, step: int, model: nn.Module, optimizer: torch.optim.Optimizer) -> None:
    """Write, then rename, so that a job killed midway leaves no half checkpoint."""
    folder.mkdir(parents=True, exist_ok=True)
    partial = folder / f"step_{step:08d}.partial"
    torch.save({"step": step, "model": model.state_dict(), "optimizer": optimizer.state_dict()}, partial)
    partial.replace(partial.with_suffix(".pt"))


def restore(folder: Path, model: nn.Module, optimizer: torch.optim.Optimizer) -> int:
    """Load the newest checkpoint and return its step, or 0 if there is none."""
    newest = max(folder.glob("step_*.pt"), default=None) if dist.get_rank() == 0 else None
    states = [torch.load(newest, map_location="cpu") if newest else None]
    dist.broadcast_object_list(states)  # the other nodes may not see rank 0's disk
    if (state := states[0]) is None:
        return 0
    model.load_state_dict(state["model"])
    optimizer.load_state_dict(state["optimizer"])
    return int(state["step"])


def must_stop(device: torch.device) -> bool:
    """Ranks hear the warning at different moments, and must leave after the same step."""
    heard = torch.tensor(len(warnings), device=device)
    dist.all_reduce(heard)
    return bool(heard)


def train(device: torch.device) -> None:
    config = yaml.safe_load(Path(os.environ.get("MUSTER_CONFIG", Path(__file__).with_suffix(".yaml"))).read_text())
    config = config.get("config", config)
    steps, seed, batch_size = config["steps"], config["seed"], config["batch_size"]
    checkpoints = Path(os.environ.get("MUSTER_CHECKPOINT_DIR", "outputs/checkpoints"))
    rank, world = dist.get_rank(), dist.get_world_size()

    torch.manual_seed(seed)
    width = config["model"]["width"]
    model = nn.Sequential(nn.Linear(FEATURES, width), nn.GELU(), nn.Linear(width, 1)).to(device)
    # PyYAML reads 1e-2 as a string.
    optimizer = torch.optim.Adam(model.parameters(), lr=float(config["optim"]["lr"]))
    done = restore(checkpoints, model, optimizer)
    parallel = nn.parallel.DistributedDataParallel(model)
    gc.freeze()  # as in main: the optimizer has imported much more
    if rank == 0:
        print(f"world size {world} on {device.type} ({dist.get_backend()}), {done} of {steps} steps done", flush=True)

    for step in range(done + 1, steps + 1):
        x, y = (part[rank::world].to(device) for part in make_batch(seed, step, batch_size))
        share = (parallel(x).squeeze(1) - y).square().sum() / batch_size
        optimizer.zero_grad()
        (share * world).backward()  # DDP averages the gradients, and the shares must add up
        optimizer.step()

        if step in (1, steps) or step % config["log_every"] == 0:
            loss = share.detach()
            dist.all_reduce(loss)
            if rank == 0:
                print(f"step {step} loss {loss.item():.4f}", flush=True)
        stopping = step < steps and must_stop(device)
        if rank == 0 and (stopping or step == steps or step % config["checkpoint_every"] == 0):
            save(checkpoints, step, model, optimizer)
        if stopping:
            print(f"warned; leaving after step {step}", flush=True)
            return
    if rank == 0 and "MUSTER_DONE_FILE" in os.environ:
        Path(os.environ["MUSTER_DONE_FILE"]).touch()  # or an end that follows a warning is taken for a pause


def main() -> None:
    gc.freeze()  # what torch has imported stays for good, and searching it for garbage again and again takes a second
    signal.signal(signal.SIGUSR1, lambda number, _: warnings.append(number))
    torch.set_num_threads(1)  # the model is tiny, and ranks may share cores
    device = pick_device()
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    train(device)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()

"""The `services` block: their order, where each replica runs, and what that leaves for the ranks."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from ..errors import ConfigError, Problems, suggest, warn
from ..formats.tree import Scalar
from ..formats.words import plural
from ..jobfile.job import Job


class Replica(NamedTuple):
    service: str
    number: int
    node: int
    first_gpu: int  # among those that the services on its node take


def replica_count(job: Job, name: str) -> int:
    return job.number(f"services.{name}.replicas") or job.number(f"services.{name}.nodes") or 1


def reserved_nodes(job: Job) -> int:
    return sum(job.number(f"services.{name}.nodes") for name in job.names("services"))


def rank_nodes(job: Job) -> int:
    return max(1, job.number("launch.nodes") - reserved_nodes(job))


def replicas(job: Job) -> list[Replica]:
    """The ranks have the first nodes. Replicas are dealt out over their service's own nodes, or else over the ranks'."""
    found: list[Replica] = []
    taken: Counter[int] = Counter()
    free = shared = rank_nodes(job)
    for name in job.names("services"):
        own = job.number(f"services.{name}.nodes")
        for number in range(replica_count(job, name)):
            node = free + number % own if own else number % shared
            found.append(Replica(name, number, node, taken[node]))
            taken[node] += job.number(f"services.{name}.gpus")
        free += own
    return found


def _gpus_through(job: Job, one: Replica) -> int:
    return one.first_gpu + job.number(f"services.{one.service}.gpus")


def reserved_gpus(job: Job) -> int:
    """On each of the ranks' nodes, which are all alike."""
    shared = rank_nodes(job)
    return max((_gpus_through(job, one) for one in replicas(job) if one.node < shared), default=0)


def remainder(job: Job) -> Job:
    gpus = max(0, job.number("launch.gpus_per_node") - reserved_gpus(job))
    for key, left in (("launch.nodes", rank_nodes(job)), ("launch.gpus_per_node", gpus)):
        job = job.with_node(key, Scalar(str(left), job.where(key)))
    return job


def in_order(job: Job) -> list[str]:
    """As in the file, except that each comes after those that it needs."""
    names, done = job.names("services"), []

    def visit(chain: list[str]) -> None:
        key = f"services.{chain[-1]}.after"
        for need in job.scalars(key):
            if need.text not in names:
                fix = suggest(need.text, names, f"there are {', '.join(names)}")
                raise ConfigError(need.where, f"{key}: there is no service {need.text}; {fix}")
            if need.text in chain:
                loop = " -> ".join([*chain[chain.index(need.text) :], need.text])
                raise ConfigError(need.where, f"{key} goes round in a loop ({loop}); remove one of the links")
            if need.text not in done:
                visit([*chain, need.text])
        done.append(chain[-1])

    if len(names) > 100:
        raise ConfigError(job.where("services"), "there are more than 100 services; use replicas")
    for name in names:
        if name not in done:
            visit([name])
    return done


def check(job: Job, problems: Problems) -> None:
    nodes, gpus, placed = job.number("launch.nodes"), job.number("launch.gpus_per_node"), replicas(job)
    for name in job.names("services"):
        key, own = f"services.{name}", [one for one in placed if one.service == name]
        port = job.text(f"{key}.ready.port")
        if port[:1].isalpha() and port not in ("true", *job.texts(f"{key}.ports")):
            problems.add(
                job.where(f"{key}.ready.port"), f"{key}.ready.port: no port is named {port}; add it to {key}.ports"
            )
        if port.isdecimal() and len({one.node for one in own}) < len(own):
            fix = "write true, and have each listen on the port in its variable"
            problems.add(job.where(f"{key}.ready.port"), f"{key}: replicas on one node cannot share port {port}; {fix}")
        if job.number(f"{key}.nodes") and reserved_nodes(job) >= nodes:
            said = f"services take {reserved_nodes(job)} of the job's {plural(nodes, 'node')}, and leave none for the command"
            problems.add(job.where(f"{key}.nodes"), f"{said}; raise launch.nodes, or share with {key}.nodes=0")
        if len(own) < job.number(f"{key}.nodes"):
            problems.add(
                job.where(f"{key}.replicas"),
                f"{key} has more nodes than replicas, so some would idle; lower {key}.nodes",
            )
        if job.number(f"{key}.gpus") and (most := max(_gpus_through(job, one) for one in own)) > gpus:
            said = f"services need {plural(most, 'GPU')} on one node, and the job has {gpus}"
            problems.add(job.where(f"{key}.gpus"), f"{said}; raise launch.gpus_per_node, or lower {key}.gpus")
    left = gpus - reserved_gpus(job)
    if 0 <= left < gpus and job.number("launch.procs_per_node") > max(left, 1):
        said = f"services leave {plural(left, 'GPU')} for {plural(job.number('launch.procs_per_node'), 'rank')} a node"
        warn(job.where("launch.procs_per_node"), f"{said}; without launch.procs_per_node, each gets one")


def describe(job: Job) -> str:
    def one(name: str) -> str:
        count, nodes, gpus = (
            replica_count(job, name),
            *(job.number(f"services.{name}.{key}") for key in ("nodes", "gpus")),
        )
        notes = [
            plural(amount, noun)
            for amount, noun in ((count * (count > 1), "replica"), (nodes, "node"), (gpus * count, "GPU"))
            if amount
        ]
        return f"{name} ({', '.join(notes)})" if notes else name

    return ", ".join(map(one, in_order(job)))

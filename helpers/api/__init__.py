"""The Python API. It starts the command line's own code, in a process of its own."""

from .command import Error, JobError
from .handle import Run, State, find
from .launch import run

__all__ = ["Error", "JobError", "Run", "State", "find", "run"]

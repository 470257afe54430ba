"""Launches ML jobs: `muster.run(job)` starts one, and `muster.find(run)` finds one again."""

__version__ = "0.1.0"
__all__ = ["Error", "JobError", "Run", "State", "find", "run"]

# Every launch compiles this file, so it imports nothing until it is asked.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from .api import Error, JobError, Run, State, find, run
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'muster' has no attribute {name!r}")
        return getattr(__import__("api", globals(), level=1), name)

    def __dir__():
        return __all__

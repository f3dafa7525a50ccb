"""An error on a worker reaches the user as it would in-process: with its type, its message and its traceback."""

import pickle
import traceback

from ray import exceptions

from omistrata.actors.engine import ResultLostError
from omistrata.errors import InputError


def describe(error: Exception) -> Exception:
    """On a worker: the error, fit to be pickled, with its traceback as a note."""
    trace = "".join(traceback.format_exception(error))
    try:
        error = pickle.loads(pickle.dumps(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    if not isinstance(error, InputError):
        error.add_note(f"On the worker:\n{trace}")
    return error


def as_raised(error: BaseException, name: str = "a job") -> BaseException:
    """On the driver: what to raise for an error that Ray gave for the job `name`."""
    cause = error
    while inner := (cause.cause if isinstance(cause, exceptions.RayTaskError) else None):
        cause = inner
    if isinstance(cause, InputError | ResultLostError):
        return cause
    if isinstance(cause, exceptions.ObjectLostError):
        return ResultLostError(f"a node that held an input of {name} is gone")
    if isinstance(cause, exceptions.OutOfMemoryError):
        return InputError(
            f"A node ran out of memory while working on {name}. Raise `resources.cpus`, so that fewer jobs share a "
            "node, and run again to resume."
        )
    if isinstance(cause, exceptions.WorkerCrashedError | exceptions.NodeDiedError | exceptions.RayActorError):
        return InputError(f"The worker kept dying while working on {name}: {cause} Run again to resume.")
    return error

"""HLO programs: compile, call, estimate, save and load."""

import contextvars
import functools
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Unpack

from systola import _native
from systola._array import Array, tensors_for, wrap
from systola._error import Error, with_keywords
from systola._host import Host
from systola._options import Options, count, native_options
from systola._pace import drain
from systola._profile import Profile
from systola._report import Report
from systola._shapes import Shape, shapes_of

_KERNELS_SHOWN = 5

# While this is set, runs time their kernels and add their timelines to it.
_timelines: contextvars.ContextVar[list[_native.Timeline]] = contextvars.ContextVar("timelines")


def _host_bytes(value: Any) -> int:
    if isinstance(value, Mapping):
        return _host_bytes(list(value.values()))
    if isinstance(value, tuple | list):
        return sum(map(_host_bytes, value))
    return 0 if isinstance(value, Array) else getattr(value, "nbytes", 0)


def _queue(depth: int, workers: int) -> tuple[int, int]:
    return count("queue_depth", depth, 0, 4096), count("host_workers", workers, 1, 4096)


class Executable:
    """A program compiled for one chip, by `compile` or `load`. Threads may share it."""

    __module__ = "systola"

    def __init__(self, program: _native.Program, options: _native.Options) -> None:
        self._program = program
        self._options = options
        self._name = program.name()
        self._donated = program.donated()
        self._idle_runners: dict[tuple[bool, bool], list[_native.Runner]] = {}
        self._timeline: _native.Timeline | None = None
        for notice in program.notices():
            warnings.warn(with_keywords(notice), stacklevel=3)

    @functools.cached_property
    def parameters(self) -> tuple[Shape, ...]:
        """The arrays that it takes, with tuples flattened."""
        return shapes_of(self._program.parameters())

    @functools.cached_property
    def results(self) -> tuple[Shape, ...]:
        """The arrays that it gives, with tuples flattened."""
        return shapes_of(self._program.results())

    @property
    def hlo(self) -> str:
        """The text that it was compiled from."""
        return self._program.hlo()

    @property
    def report(self) -> Report:
        """Of the last call that finished."""
        if self._timeline is None:
            raise Error(f"{self._name}: error: it has not run yet\nhint: call it, or estimate it")
        return Report(self._program, self._timeline, _KERNELS_SHOWN)

    def __call__(
        self,
        *arguments: Any,
        infeed: Iterable[Any] | None = None,
        outfeed: Callable[[Any], object] | None = None,
        queue_depth: int = 2,
        host_workers: int = 1,
    ) -> Any:
        """Runs it, and gives one `Array` or a tuple of them.

        An `Array` is used up if the program aliases its parameter to a result. `infeed` yields a
        batch for each infeed, and `outfeed` is called with each batch that is sent out.
        """
        tensors = tensors_for(arguments, self.parameters, f"{self._name}: error: the call")
        if infeed is None and outfeed is None:
            return wrap(self._run(tensors), self.results)
        host = Host(
            self._name,
            () if infeed is None else infeed,
            () if infeed is None else self._feed_shapes("infeed", self._program.infeed()),
            outfeed,
            () if outfeed is None else self._feed_shapes("outfeed", self._program.outfeed()),
            *_queue(queue_depth, host_workers),
        )
        context = contextvars.copy_context()
        return wrap(host.serve(lambda: context.run(self._run, tensors, host)), self.results)

    def profile(self, *arguments: Any, **feeds: Any) -> Profile:
        """Makes a call with each kernel timed, drops its results, and says where the time went.

        With no arguments, it is the profile of an estimate.
        """
        if not arguments and not feeds:
            return self.estimate().profile()
        return self._profile(lambda: self(*arguments, **feeds), _host_bytes(arguments))

    def estimate(self, *, trip_count: int = 1, kernels: int = _KERNELS_SHOWN) -> Report:
        """Device time and memory from shapes alone, with the costliest `kernels`.

        A loop that cannot be analysed counts as `trip_count` trips.
        """
        timeline = self._program.estimate(count("trip_count", trip_count, 0, 10**15))
        return Report(self._program, timeline, count("kernels", kernels, 0, 10**9))

    def overlap(
        self, infeed: Iterable[Any], *, queue_depth: int = 2, host_workers: int = 1
    ) -> Report:
        """Whether `infeed` would keep up with the chip. It is timed, and no value is computed."""
        shapes = self._feed_shapes("infeed", self._program.infeed())
        pace = drain(infeed)
        tensors_for(pace.first_batch, shapes, f"{self._name}: error: batch 1")
        return self._overlap(pace.seconds, 0, queue_depth, host_workers)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a file that `load` and the command line open."""
        self._program.save(os.fspath(path))

    def __repr__(self) -> str:
        counts = f"{len(self.parameters)} parameters, {len(self.results)} results"
        return f"<systola.Executable {self._name}: {counts}>"

    def _feed_shapes(self, feed: str, shapes: list[_native.Shape]) -> tuple[Shape, ...]:
        if not shapes:
            raise Error(f"{self._name}: error: the program has no {feed}\nhint: leave out {feed}=")
        return shapes_of(shapes)

    def _overlap(self, seconds: float, batch_bytes: int, depth: int, workers: int) -> Report:
        timeline = self._program.overlap(seconds, batch_bytes, *_queue(depth, workers))
        return Report(self._program, timeline, 0)

    def _profile(self, call: Callable[[], object] | None, host_bytes: int) -> Profile:
        """Of the run that `call` makes, or else of an estimate."""
        timelines: list[_native.Timeline] = []
        if call is None:
            timelines.append(self._program.estimate(1))
        else:
            context = contextvars.copy_context()
            context.run(_timelines.set, timelines)
            context.run(call)
        known = call is not None or host_bytes > 0
        return Profile(_native.Profile.make(self._program, timelines[-1], 0, known, host_bytes))

    def _run(
        self,
        tensors: list[_native.Tensor],
        host: Host | None = None,
        before: Callable[[], None] | None = None,
        per_device: bool = False,
    ) -> list[_native.Tensor]:
        """`before` deletes donations, once the program is known to be runnable. With `per_device`, the
        tensors are those of each device in turn, and have no leading axis."""
        # A runner serves one call at a time, so calls that overlap get one each.
        timelines = _timelines.get(None)
        kind = per_device, timelines is not None
        idle = self._idle_runners.setdefault(kind, [])
        try:
            runner = idle.pop()
        except IndexError:
            runner = None
        if runner is None:
            runner = _native.Runner.create(self._program, self._options, *kind)
        given_up = []
        if timelines is None:  # A profile drops its results, so it uses up no argument.
            if before is not None:
                before()
            given_up = [t for i in self._donated for t in tensors[i :: len(self.parameters)]]
        results, timeline = runner.run(tensors, given_up, host)
        self._timeline = timeline
        if timelines is not None:
            timelines.append(timeline)
        idle.append(runner)
        return results


def compile(text: str | bytes, *, name: str = "<hlo>", **options: Unpack[Options]) -> Executable:
    """Compiles HLO text. Errors cite it as `name`."""
    if not isinstance(text, str | bytes) or (len(text) < 4096 and os.path.isfile(text)):
        raise Error(f"error: {text!r:.200} is not HLO text\nhint: systola.load opens a file")
    native = native_options(options)
    encoded = text.encode() if isinstance(text, str) else text
    return Executable(_native.Program.compile(encoded, name, native), native)


def load(path: str | os.PathLike[str], **options: Unpack[Options]) -> Executable:
    """Opens HLO text or a saved executable, which keeps its chip and precision unless told."""
    native = native_options(options)
    return Executable(_native.Program.load(os.fspath(path), native), native)

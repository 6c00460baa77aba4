"""Streams and events. Work runs as it is issued, and the simulator finds what nothing orders."""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import torch

from assay._frames import calling_place
from assay.simulation.card import cards, current_session, refuse
from assay.simulation.memory import Copy
from assay.simulation.schemas import Schema
from assay.simulation.storages import GPU, bytes_in, record_of, unobserved

if TYPE_CHECKING:
    from assay.simulation.session import Session

_UsualStream, _UsualEvent = torch.cuda.Stream, torch.cuda.Event


class Stream(torch.Stream):
    """Takes the place of `torch.cuda.Stream`. It may outlive a session, and serve the next."""

    device = GPU
    device_index = 0
    priority = 0

    def __new__(cls, device: Any = None, priority: int = 0, **kwargs: Any) -> Any:
        if cards[-1] is None:
            return _UsualStream(device, priority, **kwargs)  # type: ignore[no-untyped-call]
        stream = super().__new__(cls, device="cpu")
        stream.priority = priority
        return stream

    def __init__(self, *_: Any, **__: Any) -> None:
        pass

    __eq__, __ne__, __hash__ = object.__eq__, object.__ne__, object.__hash__

    def __enter__(self) -> Stream:
        streams = current_session().streams
        streams.entered.append(streams.current)
        streams.switch_to(self)
        return self

    def __exit__(self, *_: Any) -> None:
        streams = current_session().streams
        streams.switch_to(streams.entered.pop())

    @property
    def cuda_stream(self) -> int:
        return current_session().streams.handle_of(self)

    stream_id = cuda_stream

    def record_event(self, event: Any = None) -> Any:
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event: Any) -> None:
        event.wait(self)

    def wait_stream(self, stream: Any) -> None:
        self.wait_event(stream.record_event())

    def synchronize(self) -> None:
        current_session().streams.wait_on_host(self)

    def query(self) -> bool:
        self.synchronize()
        return True


class Event(torch.Event):
    """Takes the place of `torch.cuda.Event`."""

    device = GPU

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        if cards[-1] is None:
            return _UsualEvent(*args, **kwargs)  # type: ignore[no-untyped-call]
        return super().__new__(cls, device="cpu")

    def __init__(self, *_: Any, **__: Any) -> None:
        pass

    def record(self, stream: Any = None) -> None:
        session = current_session()
        streams = session.streams
        session.gpu.record_event(
            streams.handle_of(self), streams.handle_of(stream or streams.current)
        )

    def wait(self, stream: Any = None) -> None:
        session = current_session()
        streams = session.streams
        session.gpu.wait_for_event(
            streams.handle_of(self), streams.handle_of(stream or streams.current)
        )

    def synchronize(self) -> None:
        current_session().streams.wait_on_host(self)

    def query(self) -> bool:
        self.synchronize()
        return True

    def elapsed_time(self, end_event: Any) -> float:
        refuse("the time that work takes")


class Streams:
    """Those of one session.

    While Python uses only the default stream, the simulator hears just of the ops on storages that
    kernels have, since a CUDA launcher may have streams of its own. After that it hears of all.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self._gpu = session.gpu
        self.default: Stream = _default_stream()
        self.current: Stream = self.default
        self.entered: list[Stream] = []
        #: Each stream that has become current, after autograd's count of the nodes made before.
        self._switches: list[tuple[int, Stream]] = [(0, self.default)]
        self._of_backward: Stream = self.default
        self._handles: dict[Stream | Event, int] = {}
        #: The storages that have been written on the default stream since the host last waited.
        self._queued: weakref.WeakKeyDictionary[torch.UntypedStorage, torch.dtype] = (
            weakref.WeakKeyDictionary()
        )
        #: The storages on the host that a copy may still be writing, and where each was started.
        self._arriving: weakref.WeakKeyDictionary[torch.UntypedStorage, str] = (
            weakref.WeakKeyDictionary()
        )

    def expect(self, on_host: torch.Tensor) -> None:
        self._arriving[on_host.untyped_storage()] = calling_place()

    def require_arrived(self, tensors: Sequence[torch.Tensor]) -> None:
        """Comes before the host uses them. Any wait counts, whatever it was for."""
        for x in tensors if self._arriving and self._session.operators.place is not True else ():
            if (start := self._arriving.get(x.untyped_storage())) is not None:
                self._session.end(
                    "race",
                    f"the host uses a tensor{calling_place()} that a non_blocking copy{start} may "
                    "still be writing; it must first wait for the stream",
                )

    def begin_backward(self) -> None:
        """Autograd runs each node on the stream of its forward pass, and orders them as needed.
        Here the current stream stands for them all."""
        self._of_backward = self.current
        for stream in [self.default, *self._handles] if self._handles else ():
            if isinstance(stream, Stream):
                self.current.wait_stream(stream)

    def switch_to(self, stream: Stream) -> None:
        if node := torch._C._current_autograd_node():
            made = node._sequence_nr()
            home = next(own for count, own in reversed(self._switches) if count <= made)
            if {self.current, stream} == {self._of_backward, home}:
                stream.wait_stream(self.current)
        else:
            self._switches.append((torch._C._autograd._get_sequence_nr(), stream))
        self.current = stream

    def handle_of(self, own: Stream | Event) -> int:
        if own is self.default:
            return 0
        if own not in self._handles:
            if not self._handles:
                self._note_queued()
            is_stream = isinstance(own, Stream)
            self._handles[own] = (
                self._gpu.create_stream() if is_stream else self._gpu.create_event()
            )
        return self._handles[own]

    def wait_on_host(self, own: Stream | Event | None) -> None:
        """For a stream or an event, or with None for all work."""
        self._gpu.synchronize(None if own is None else self.handle_of(own))
        self._queued.clear()
        self._arriving.clear()

    def queue(self, written: torch.Tensor) -> None:
        self._queued[written.untyped_storage()] = written.dtype

    def _note_queued(self) -> None:
        with unobserved():
            for storage, dtype in [*self._queued.items()]:
                if storage.nbytes() > 0:
                    memory = bytes_in(storage)
                    whole = memory.view(dtype) if len(memory) % dtype.itemsize == 0 else memory
                    self._gpu.note_caller(self._session.memory.copy_of(whole).address, True, False)
        self._queued.clear()

    def note_uploads(self, copies: Iterable[Copy]) -> None:
        for copy in copies:
            if self._queued.pop(copy.storage(), None) is not None:  # type: ignore[arg-type]
                self._gpu.note_caller(copy.address, True, False)

    def note_op(
        self, schema: Schema, uses: Sequence[tuple[torch.Tensor, bool]], waits: bool
    ) -> None:
        """Each use is a tensor, and whether it is written."""
        session = self._session
        uses = [(x, is_written) for x, is_written in uses if x.numel() > 0 and session.is_on_gpu(x)]
        stream = self.handle_of(self.current)
        if self._handles:
            described = [
                (
                    session.memory.copy_of(x).address,
                    is_written,
                    int(x.storage_offset()) * x.element_size(),
                    x.element_size(),
                    [*x.shape],
                    [stride * x.element_size() for stride in x.stride()],
                )
                for x, is_written in uses
            ]
            self._gpu.note_work(stream, f"PyTorch's {schema.name}{calling_place()}", described)
        else:
            for x, is_written in uses:
                if copy := session.memory.copies.get(record_of(x)):  # type: ignore[arg-type]
                    self._gpu.note_caller(copy.address, is_written, True)
                elif is_written:
                    self.queue(x)
        if waits:
            self.wait_on_host(self.current)


_defaults: list[Stream] = []


def _default_stream() -> Stream:
    """All sessions share it, as a module may keep it."""
    if not _defaults:
        _defaults.append(Stream())
    return _defaults[0]

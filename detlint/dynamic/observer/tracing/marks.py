"""Notes on tensors' memory that go when the memory goes, and do not keep it alive."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Generic, TypeVar

import torch
from torch import Tensor
from torch.multiprocessing.reductions import StorageWeakRef

from .fingerprint import has_own_dispatch

Note = TypeVar("Note")
_FIRST_SWEEP = 16


def storage_of(tensor: Tensor) -> torch.UntypedStorage | None:
    if tensor.layout is not torch.strided or has_own_dispatch(type(tensor)):
        return None
    return tensor.untyped_storage()


def borrows_memory(tensor: Tensor) -> bool:
    """Whether something else, such as a NumPy array, shares the tensor's memory."""
    storage = storage_of(tensor)
    return storage is not None and not getattr(storage, "resizable", lambda: True)()


def shares_memory(tensor: Tensor, others: Sequence[Tensor]) -> bool:
    storages = (storage_of(each) for each in (tensor, *others))
    own, *rest = (None if storage is None else storage._cdata for storage in storages)
    return own in rest


class Marks(Generic[Note]):
    def __init__(self) -> None:
        # The weak reference also stops another storage from getting the same address.
        self._notes: dict[int, tuple[StorageWeakRef, Note]] = {}
        self._sweep_at = _FIRST_SWEEP

    def get(self, tensor: Tensor) -> Note | None:
        storage = storage_of(tensor)
        found = None if storage is None else self._notes.get(storage._cdata)
        return found[1] if found else None

    def put(self, tensor: Tensor, note: Note) -> None:
        storage = storage_of(tensor)
        if storage is not None:
            self._notes[storage._cdata] = (StorageWeakRef(storage), note)  # type: ignore[no-untyped-call]
        if len(self._notes) > self._sweep_at:
            self._sweep_at = max(_FIRST_SWEEP, 2 * len(self.alive()))

    def clear(self, tensor: Tensor) -> None:
        storage = storage_of(tensor)
        if storage is not None:
            self._notes.pop(storage._cdata, None)

    def clear_if_covered(self, tensor: Tensor) -> None:
        """Drop the note if the tensor spans all of its memory."""
        storage = storage_of(tensor)
        if (
            storage is not None
            and storage._cdata in self._notes
            and tensor.numel() * tensor.element_size() >= storage.nbytes()
        ):
            self._notes.pop(storage._cdata, None)

    def alive(self) -> list[Note]:
        notes = []
        # Another thread may be adding notes.
        for address, (storage, note) in self._notes.copy().items():
            if storage.expired():  # type: ignore[no-untyped-call]
                self._notes.pop(address, None)
            else:
                notes.append(note)
        return notes

"""Builds the file system that a run sees: the real one read-only, with overlays on top."""

from __future__ import annotations

import os
import socket
import stat
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from detlint.dynamic.guard import kernel
from detlint.dynamic.guard.layout import SHARED_MEMORY
from detlint.dynamic.guard.mounts import is_within
from detlint.dynamic.guard.request import LOWER

_SHARE_OF_MEMORY = 4
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class View:
    """It is put together under `folder`, where the real files are still in reach."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._root = f"{folder}/root"
        self._layers = 0
        self.overlaid: list[str] = []
        # Set if the scratch folder cannot hold an overlay's changes, so that memory must.
        self.memory_limit: int | None = None
        kernel.mount("/", "/", None, kernel.RECURSIVE | kernel.PRIVATE)
        os.mkdir(folder)
        try:
            self._try_an_overlay()
        except OSError:
            self.memory_limit = _memory_size() // _SHARE_OF_MEMORY
            kernel.mount("tmpfs", folder, "tmpfs", options=f"size={self.memory_limit},mode=700")
            self._try_an_overlay()
        self._mirror_root()

    def overlay(self, folder: str) -> None:
        _mount_overlay(folder, layer := self._new_layer(), self._root + folder)
        os.symlink(folder, f"{layer}/{LOWER}")
        self.overlaid.append(folder)

    def overlay_shared_memory(self) -> None:
        """Its changes stay in memory: loaders need the speed, and NCCL pins these pages."""
        folder, layer = os.path.realpath(SHARED_MEMORY), self._new_layer()
        room = os.statvfs(folder)
        kernel.mount("tmpfs", layer, "tmpfs", options=f"size={room.f_blocks * room.f_frsize}")
        _mount_overlay(folder, layer, self._root + folder)
        self.overlaid.append(folder)

    def hand_over(self, address: str) -> None:
        """Let detlint read layers that are in memory, after the run and its mounts are gone."""
        with ExitStack() as stack:
            line = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
            stack.callback(os.close, descriptor := os.open(self._folder, os.O_RDONLY))
            line.connect(address)
            socket.send_fds(line, [b"."], [descriptor])

    def is_overlaid(self, path: str) -> bool:
        return any(is_within(path, folder) for folder in self.overlaid)

    def expose(self, path: str) -> None:
        """Let the run use the real file or folder."""
        kernel.bind(path, self._root + path)

    def pass_sockets(self, sockets: Iterable[str]) -> None:
        """A socket that is seen through an overlay refuses connections."""
        for path in filter(self.is_overlaid, sockets):
            with suppress(OSError):
                self.expose(path)

    def hide_sockets(self, sockets: Iterable[str]) -> None:
        """One on a read-only mount still accepts them, and Docker's would do anything asked."""
        for path in sockets:
            if not self.is_overlaid(path):
                with suppress(FileNotFoundError):
                    kernel.bind(os.devnull, self._root + path)

    def enter(self) -> None:
        working_folder = os.getcwd()
        # An overlay answers with an error when it is asked for its own layers.
        kernel.mount("tmpfs", self._root + self._folder, "tmpfs", kernel.READ_ONLY)
        kernel.mount(self._root, self._root, None, kernel.PRIVATE)
        os.chdir(self._root)
        kernel.mount(".", "/", None, kernel.MOVE)
        os.chroot(".")
        # Looked up again, since the old one leads to the real files.
        os.chdir(working_folder)

    def _new_layer(self) -> str:
        self._layers += 1
        os.mkdir(layer := f"{self._folder}/{self._layers}")
        return layer

    def _try_an_overlay(self) -> None:
        """Some file systems accept the mount, and fail only when a folder is replaced."""
        lower, layer = self._new_layer(), self._new_layer()
        os.mkdir(f"{lower}/folder")
        _mount_overlay(lower, layer, lower)
        try:
            os.rmdir(f"{lower}/folder")
            os.mkdir(f"{lower}/folder")
        finally:
            kernel.unmount(lower)

    def _mirror_root(self) -> None:
        """The root is a folder of our own, so that a program in a container can make `/output`."""
        os.mkdir(self._root)
        kernel.bind(self._root, self._root)
        # Or the copy of the folder that holds it would hold all the copies made before.
        kernel.mount(self._root, self._root, None, kernel.UNBINDABLE)
        for entry in list(os.scandir("/")):
            target = self._root + entry.path
            if entry.is_symlink():
                os.symlink(os.readlink(entry.path), target)
                continue
            if entry.is_dir():
                os.mkdir(target)
            else:
                Path(target).touch()
            kernel.bind(entry.path, target)
            # CUDA names its threads through /proc, and does not start if it cannot.
            if entry.path != "/proc":
                kernel.make_read_only(target)
        os.chmod(self._root, 0o755 if os.access("/", os.W_OK) else 0o555)


def _mount_overlay(lower: str, layer: str, target: str) -> None:
    upper, work = f"{layer}/upper", f"{layer}/work"
    os.mkdir(upper)
    os.mkdir(work)
    # The overlay's top folder shows the attributes of the upper one.
    original = os.stat(lower)
    os.chmod(upper, stat.S_IMODE(original.st_mode) | stat.S_IRWXU)
    os.utime(upper, ns=(original.st_atime_ns, original.st_mtime_ns))
    if os.geteuid() == 0:
        with suppress(OSError):
            os.chown(upper, original.st_uid, original.st_gid)
    with ExitStack() as stack:
        # `volatile` spares the disk a sync of what is about to be thrown away.
        options = ["userxattr", "volatile"]
        for role, folder in (("lowerdir", lower), ("upperdir", upper), ("workdir", work)):
            # By descriptor, since a comma or colon in a path would be read as syntax.
            descriptor = os.open(folder, os.O_PATH)
            stack.callback(os.close, descriptor)
            options.append(f"{role}=/proc/self/fd/{descriptor}")
        kernel.mount("overlay", target, "overlay", options=",".join(options))


def _memory_size() -> int:
    sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for limit in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            sizes.append(int(Path(limit).read_text()))
    return min(sizes)

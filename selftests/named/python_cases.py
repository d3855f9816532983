# SPDX-License-Identifier: GPL-2.0-only
"""python_cases.py [COMMAND...]: the cases of python.sh.

COMMAND starts this file on another node, without arguments. There it calls each function
that a line of its input names, with a region's name, and prints "done".
"""

import contextlib
import errno
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import unittest
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import oncilla

PATIENCE = 30
SIZE = 3 * 4096 + 8
DATA = 4096
ROUNDS = 20


def double(name: str) -> None:
    with oncilla.open(name, writable=True) as region:
        data = region.array(1024, np.int64, offset=DATA)
        assert not data.any()  # and now the zeros are cached
        region.fetch_add(0, 1)
        region.wait(8, 0, PATIENCE)
        region.acquire(DATA)
        data *= 2
        region.release(DATA, data.nbytes)
        region.fetch_add(0, 1)
        # Closing would also release.
        region.wait(8, 1, PATIENCE)


def count(name: str) -> None:
    """Add ROUNDS to two counters, once three callers have arrived."""
    with oncilla.open(name, writable=True) as region:
        mutex = region.mutex(0, (DATA, 8))
        counter = region.array(1, np.int64, offset=DATA)
        arrived = region.fetch_add(16, 1) + 1
        while arrived < 3:
            arrived = region.wait(16, arrived, PATIENCE)
        for _ in range(ROUNDS):
            region.fetch_add(8, 1)
            with mutex:
                seen = counter[0]
                time.sleep(0.001)
                counter[0] = seen + 1


def in_child(function: Callable[[], object]) -> int:
    pid = os.fork()
    if not pid:
        try:
            function()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def mappings() -> int:
    with open("/proc/self/maps") as maps:
        return sum("oncilla" in line for line in maps)


def descriptors() -> int:
    return len(os.listdir("/proc/self/fd"))


def status(column: str) -> int:
    return int(subprocess.check_output(["ocmctl", "status", "-nbo", column]))


@contextlib.contextmanager
def alarm(handler: Callable[..., object]) -> Iterator[None]:
    signal.signal(signal.SIGALRM, handler)
    # It repeats, since a signal that comes just before a system call does not end it.
    signal.setitimer(signal.ITIMER_REAL, 0.05, 2)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


class Arrays(unittest.TestCase):
    # Its name sorts first, so no other case's memory is still on its way back.
    def test_a_view_keeps_the_memory_and_the_last_returns_it(self) -> None:
        before = mappings(), descriptors(), status("borrowed")
        array = oncilla.empty((512, 1024), np.int32, "F")
        self.assertEqual((array.shape, array.strides), ((512, 1024), (4, 2048)))
        self.assertEqual((mappings(), descriptors()), (before[0] + 1, before[1]))
        self.assertGreaterEqual(status("borrowed"), before[2] + array.nbytes)
        view = array[:, 1000].data
        self.assertEqual(in_child(lambda: view.__setitem__(5, 7)), 0)
        del array
        self.assertEqual(view.tolist(), [0] * 5 + [7] + [0] * 506)
        view.release()
        self.assertEqual(mappings(), before[0])
        deadline = time.monotonic() + PATIENCE
        while status("borrowed") > before[2]:
            self.assertLess(time.monotonic(), deadline)

    def test_shapes_and_types_are_those_of_numpy(self) -> None:
        cases: list[tuple[int | Sequence[int], str]] = [
            ((), "f8"), (3, "S"), ([2, 3], "(2,)i2"), (5, "i1,f8"), (2, "M8[s]")]
        for shape, dtype in cases:
            ours, theirs = oncilla.empty(shape, dtype), np.zeros(shape, dtype)
            self.assertEqual((ours.shape, ours.strides, ours.dtype, ours.tobytes()),
                             (theirs.shape, theirs.strides, theirs.dtype, theirs.tobytes()))

    def test_only_a_thin_array_can_exceed_the_pool(self) -> None:
        with self.assertRaises(OSError) as caught:
            oncilla.empty(2**40, np.uint8)
        self.assertEqual(caught.exception.errno, errno.ENOMEM)
        array = oncilla.empty(2**40, np.uint8, thin=True)
        array[-1] = 9
        self.assertEqual(array[-2:].tolist(), [0, 9])


class RegionCase(unittest.TestCase):
    def setUp(self) -> None:
        self.name = f"python-{os.getpid()}-{self._testMethodName}"
        self.region = oncilla.create(self.name, SIZE, copies=1)
        self.addCleanup(self.region.close)

    @contextlib.contextmanager
    def fails(self, number: int, kind: type[OSError] = OSError) -> Iterator[None]:
        with self.assertRaises(kind) as caught:
            yield
        self.assertEqual((caught.exception.errno, caught.exception.filename), (number, self.name))


class Regions(RegionCase):
    def test_names(self) -> None:
        self.region.buf[:2] = b"hi"
        with self.fails(errno.EEXIST, FileExistsError):
            oncilla.create(self.name, 1)
        with oncilla.create(self.name.encode(), 1, exist_ok=True) as again:
            self.assertEqual((again.size, again.buf[:2]), (SIZE, b"hi"))
        oncilla.unlink(self.name)
        with self.fails(errno.ENOENT, FileNotFoundError):
            oncilla.open(self.name)
        with self.fails(errno.ENOENT, FileNotFoundError):
            oncilla.unlink(self.name)

    def test_an_empty_persistent_region_outlives_its_creator(self) -> None:
        name = self.name + "\udcff"
        self.assertEqual(in_child(lambda: oncilla.create(name, 0, persistent=True)), 0)
        self.addCleanup(oncilla.unlink, name)
        with oncilla.open(self.name.encode() + b"\xff") as region:
            region.acquire()
            self.assertEqual((region.buf, region.buf.readonly), (b"", True))
            self.assertEqual(region.array((0, 3)).shape, (0, 3))
            self.assertRaisesRegex(TypeError, "open it by name", pickle.dumps, region)

    def test_expiry(self) -> None:
        with self.fails(errno.EINVAL):
            oncilla.expire(self.name, 60)
        name = self.name + "-expires"
        oncilla.create(name, 1, persistent=True).close()
        for seconds in 0, -1, 1e10, float("nan"):
            self.assertRaisesRegex(ValueError, "above 0", oncilla.expire, name, seconds)
        oncilla.expire(name, None)
        oncilla.open(name).close()
        oncilla.expire(name, 0.0001)
        deadline = time.monotonic() + PATIENCE
        with self.assertRaises(FileNotFoundError):
            while time.monotonic() < deadline:
                oncilla.open(name).close()
                time.sleep(0.1)

    def test_read_only(self) -> None:
        with oncilla.open(self.name) as region:
            self.assertRaises(TypeError, region.buf.__setitem__, 0, 1)
            self.assertRaises(ValueError, region.array(1).fill, 1)
            self.assertRaises(ValueError, region.array(1).setflags, write=True)
            self.assertEqual(region.atomic_load(0), 0)
            with self.fails(errno.EBADF):
                region.fetch_add(0, 1)
            with self.fails(errno.EBADF):
                region.mutex(0).lock()

    def test_views_and_mutexes_outlive_close(self) -> None:
        before = mappings(), descriptors()
        with oncilla.open(self.name, writable=True) as region:
            region.buf.release()
            view, array, mutex = region.buf, region.array(8, "u1", offset=8), region.mutex(0)
        region.close()
        self.assertRaisesRegex(ValueError, "is closed", lambda: region.buf)
        self.assertRaisesRegex(ValueError, "is closed", region.release)
        with mutex:
            view[9] = 5
        del view, mutex
        self.assertEqual((array[1], mappings()), (5, before[0] + 1))
        del array
        self.assertEqual((mappings(), descriptors()), before)

    def test_bad_arguments_change_nothing(self) -> None:
        region = self.region
        calls: list[tuple[str, Callable[[], object]]] = [
            ("offset must", lambda: region.release(-1)),
            ("length must", lambda: region.acquire(8, SIZE)),
            ("offset must", lambda: region.array(1, offset=-8)),
            ("array takes", lambda: region.array(SIZE, "u1", offset=1)),
            ("offset must", lambda: region.fetch_add(2**64, 1)),
            ("multiple of 8", lambda: region.fetch_add(4, 1)),
            ("word takes", lambda: region.atomic_load(SIZE)),
            ("addend must", lambda: region.fetch_add(0, 2**64 + 1)),
            ("expected must", lambda: region.compare_swap(0, 2**64, 1)),
            ("desired must", lambda: region.compare_swap(0, 0, -1)),
            ("timeout must", lambda: region.wait(0, 1, -1)),
            ("timeout must", lambda: region.mutex(0).lock(float("nan"))),
            ("length must", lambda: region.mutex(0, (0, SIZE + 1))),
        ]
        for message, call in calls:
            self.assertRaisesRegex(ValueError, message, call)
        self.assertRaisesRegex(TypeError, "pointers", region.array, 1, object)
        self.assertEqual(region.atomic_load(0), 0)

    def test_atomics(self) -> None:
        region = self.region
        self.assertEqual(region.fetch_add(8, -1), 0)
        self.assertEqual(region.compare_swap(8, 0, 5), 2**64 - 1)
        self.assertEqual(region.compare_swap(8, 2**64 - 1, 2**40), 2**64 - 1)
        self.assertEqual((region.atomic_load(8), region.wait(8, 0, 0)), (2**40, 2**40))
        with self.fails(errno.ETIMEDOUT, TimeoutError):
            region.wait(0, 0, 0.01)

    def test_a_wait_lets_signal_handlers_and_threads_run(self) -> None:
        with self.assertRaises(KeyboardInterrupt), alarm(signal.default_int_handler):
            self.region.wait(0, 0)
        with alarm(lambda *_: self.region.compare_swap(0, 0, 1)):
            self.assertEqual(self.region.wait(0, 0), 1)
        threading.Timer(0.05, self.region.fetch_add, (0, 1)).start()
        self.assertEqual(self.region.wait(0, 1, PATIENCE), 2)


class Mutexes(RegionCase):
    def test_misuse_and_exceptions(self) -> None:
        mutex = self.region.mutex(0)
        with self.assertRaises(KeyError), mutex:
            with self.fails(errno.EDEADLK):
                mutex.lock()
            with ThreadPoolExecutor(1) as other:
                with self.fails(errno.ETIMEDOUT, TimeoutError):
                    other.submit(mutex.lock, 0).result()
                with self.fails(errno.EPERM, PermissionError):
                    other.submit(mutex.unlock).result()
            self.assertEqual(in_child(lambda: self.assertRaises(TimeoutError, mutex.lock, 0)), 0)
            raise KeyError
        self.assertEqual(self.region.atomic_load(0), 0)
        with self.fails(errno.EPERM, PermissionError):
            mutex.unlock()

    def test_a_dead_holder_is_reported_until_a_repair_returns(self) -> None:
        mutex = self.region.mutex(0)
        self.assertEqual(in_child(mutex.lock), 0)
        for _ in range(2):
            with self.fails(errno.EOWNERDEAD), mutex:
                pass
        with self.assertRaises(ZeroDivisionError):
            self.region.mutex(0, repair=lambda: 1 / 0).lock(PATIENCE)

        repairs: list[object] = []
        repairing = self.region.mutex(
            0, repair=lambda: repairs.append(self.assertRaises(TimeoutError, mutex.lock, 0)))
        with repairing:
            self.assertEqual(len(repairs), 1)
        with ThreadPoolExecutor(1) as other:
            other.submit(mutex.lock, PATIENCE).result()
        with repairing:
            self.assertEqual(len(repairs), 2)

    def test_an_interrupted_lock_leaves_it_unlocked(self) -> None:
        mutex = self.region.mutex(0)

        def interrupt_and_unlock() -> None:
            word = self.region.atomic_load(0)
            while not word >> 32:  # until a waiter has queued
                word = self.region.wait(0, word, PATIENCE)
            signal.pthread_kill(waiter, signal.SIGALRM)
            mutex.unlock()

        waiter = threading.get_ident()
        with ThreadPoolExecutor(1) as other:
            other.submit(mutex.lock).result()
            with self.assertRaises(KeyboardInterrupt), alarm(signal.default_int_handler):
                mutex.lock()
            # This time the call in which the signal arrives goes on to take the lock.
            with self.assertRaises(KeyboardInterrupt):
                other.submit(interrupt_and_unlock)
                mutex.lock()
        self.assertEqual(self.region.atomic_load(0), 0)


class TwoNodes(RegionCase):
    peer: "subprocess.Popen[str]"

    @contextlib.contextmanager
    def on_peer(self, function: Callable[[str], None]) -> Iterator[None]:
        assert self.peer.stdin and self.peer.stdout
        print(function.__name__, self.name, file=self.peer.stdin, flush=True)
        yield
        self.assertEqual(self.peer.stdout.readline(), "done\n")

    def test_release_and_acquire(self) -> None:
        region = self.region
        data = region.array(1024, np.int64, offset=DATA)
        with self.on_peer(double):
            region.wait(0, 0, PATIENCE)
            data[:] = np.arange(1024)
            region.release()
            region.fetch_add(8, 1)
            region.wait(0, 1, PATIENCE)
            region.acquire(DATA, data.nbytes)
            seen = data.tolist()
            region.fetch_add(8, 1)
        self.assertEqual(seen, list(range(0, 2048, 2)))

    def test_no_increment_is_lost(self) -> None:
        with self.on_peer(count), ThreadPoolExecutor(2) as threads:
            list(threads.map(count, [self.name] * 2))
        self.assertEqual([self.region.atomic_load(at) for at in (8, DATA)], [3 * ROUNDS] * 2)


def serve() -> None:
    for line in sys.stdin:
        function, name = line.split()
        {"double": double, "count": count}[function](name)
        print("done", flush=True)


def main(command: list[str]) -> bool:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as TwoNodes.peer:
        result = unittest.main(argv=sys.argv[:1], exit=False, verbosity=2).result
    return result.wasSuccessful() and result.testsRun > 0 and not TwoNodes.peer.returncode


if __name__ == "__main__":
    if sys.argv[1:]:
        sys.exit(not main(sys.argv[1:]))
    serve()

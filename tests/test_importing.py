"""Importing any module of the package changes nothing in the host process."""

import json
import subprocess
import sys

PROGRAM = """
import ctypes, gc, importlib, json, locale, logging, os, pkgutil, random, signal, sys, threading
import warnings

# What other libraries do when they load is theirs.
import av, cv2, matplotlib.figure, numba, numpy, pandas, pydantic, rich.style, torch, typer

def maps_large_blocks():
    # glibc gives a large block pages of its own, until the process has freed one of its size.
    class Usage(ctypes.Structure):
        _fields_ = [("counts", ctypes.c_size_t * 10)]

    library = ctypes.CDLL(None)
    if not hasattr(library, "mallinfo2"):
        return None
    library.mallinfo2.restype = Usage
    before = library.mallinfo2().counts[3]
    blocks.append(numpy.empty(24 << 20, numpy.uint8))
    return library.mallinfo2().counts[3] > before

def state():
    return {name: repr(value) for name, value in {
        "allocator": maps_large_blocks(),
        "environment": sorted(os.environ.items()),
        "threads": [torch.get_num_threads(), cv2.getNumThreads(), threading.active_count()],
        "seeds": [torch.get_rng_state().tolist(), numpy.random.get_state(), random.getstate()],
        "torch": [torch.get_default_dtype(), torch.is_grad_enabled(), torch.cuda.is_initialized()],
        "precision": [torch.get_float32_matmul_precision(), torch.backends.cudnn.benchmark],
        "numbers": [numpy.geterr(), float(torch.tensor(1e-40) * 2)],
        "locale": locale.setlocale(locale.LC_ALL),
        "collector": [gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()],
        "signals": [signal.getsignal(number) for number in signal.Signals],
        "output": [sys.stdout, sys.stderr, sys.excepthook, warnings.showwarning],
        "logging": [logging.root.level, logging.root.handlers, av.logging.get_level()],
        "plots": dict.items(matplotlib.rcParams),
        "places": [os.getcwd(), sys.path],
    }.items()}

blocks = []
before = state()
import torchspot
for module in pkgutil.walk_packages(torchspot.__path__, "torchspot."):
    if not module.name.endswith(("__main__", ".cuda")):
        importlib.import_module(module.name)
print(json.dumps([before, state()]))
"""


def test_importing_changes_nothing_in_the_host_process():
    done = subprocess.run([sys.executable, "-c", PROGRAM], stdout=subprocess.PIPE, check=True)
    before, after = json.loads(done.stdout)
    assert before["allocator"] != "False"  # It could then show no change.
    assert [name for name in before if before[name] != after[name]] == []

"""Counting the calls that would make the host wait for a GPU."""

from collections import Counter

from torch.overrides import TorchFunctionMode

WAITS = {"item", "tolist", "cpu", "nonzero", "__bool__", "__int__", "__float__", "__index__"}


class Calls(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.names, self.values_to_host = Counter(), 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.names[function.__name__] += 1
        self.values_to_host += args[0].numel() if function.__name__ == "cpu" else 0
        return function(*args, **kwargs or {})

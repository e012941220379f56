"""A pytest plugin that keeps the tests which run on a GPU, and needs none of the peers."""

import re

import pytest
import torch

GPUS = {"cuda", "mock_gpu"}
MISSING = re.compile(r"ModuleNotFoundError: No module named '(?!torchspot|tests)(\w+)")


def pytest_addoption(parser):
    parser.addoption("--share", default="0/1", help="K/N runs every Nth test, from the Kth.")


def pytest_configure():
    torch.set_num_threads(2)  # Other shares need the other cores.


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    if report.failed and (missing := MISSING.search(str(report.longrepr))):
        report.outcome = "skipped"
        report.longrepr = (str(collector.path), 1, f"needs {missing[1]}")
    return report


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    share, shares = map(int, config.getoption("share").split("/"))
    items[:] = [item for item in items if _on_gpu(item)][share::shares]


def _on_gpu(item):
    values = item.callspec.params.values() if hasattr(item, "callspec") else ()
    return any(isinstance(value, str) and value in GPUS for value in values)

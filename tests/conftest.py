import os
from contextlib import nullcontext
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from tests.mock_gpu import mock_gpu

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(params=["cpu", "cuda" if torch.cuda.is_available() else "mock_gpu"])
def device(request):
    with mock_gpu() if request.param == "mock_gpu" else nullcontext(request.param) as name:
        yield torch.device(name)


@pytest.fixture(params=["cuda" if torch.cuda.is_available() else "mock_gpu"])
def gpu(request):
    with mock_gpu() if request.param == "mock_gpu" else nullcontext(request.param) as name:
        yield torch.device(name)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=NO_GPU)])
def real_device(request):
    """For tests of torch's own machinery, which sees through the mock."""
    return torch.device(request.param)


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    if "TORCHSPOT_DATA" not in os.environ:
        pytest.skip("needs TORCHSPOT_DATA")
    return Path(os.environ["TORCHSPOT_DATA"])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)

import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=NO_GPU)])
def device(request):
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

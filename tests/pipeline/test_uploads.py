import pytest
import torch

from torchspot.errors import DamagedRecordingError
from torchspot.pipeline.feeding import uploaded_ahead
from torchspot.recording import Chunk


def test_chunks_arrive_in_order_on_the_device_and_damage_comes_after_them(device):
    frames = torch.randn(5, 3, 2)

    def chunks():
        yield from (Chunk(part, None, 3 * number) for number, part in enumerate(frames))
        raise DamagedRecordingError("cut off")

    arrived = []
    with pytest.raises(DamagedRecordingError):
        arrived.extend(uploaded_ahead(chunks(), device))
    assert [chunk.first_frame for chunk in arrived] == [0, 3, 6, 9, 12]
    assert {chunk.frames.device.type for chunk in arrived} == {device.type}
    assert torch.equal(torch.stack([chunk.frames.cpu() for chunk in arrived]), frames)

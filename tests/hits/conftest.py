import pytest

from tests.hits.scenes import FINE, VIEW, fitted_on_tracks
from torchspot import ArrayRecording, Footage, HitDetector
from torchspot.hits.reading import read_material
from torchspot.hits.settings import HitSettings
from torchspot.synthetic.match import squash_match


@pytest.fixture(scope="session", params=[None, "pers"])
def detector(request):
    return fitted_on_tracks(request.param)


@pytest.fixture(scope="session")
def match():
    """A rendered match at half size, as its video, its tracks and its hits."""
    game = squash_match(700, seed=1)
    video = ArrayRecording(game.frames()[:, ::2, ::2].clone(), fps=25, name="match")
    points = game.tracks.frames.clone()
    points[..., 2:] /= 2
    names = {"channels": game.tracks.channels, "actors": game.tracks.actors}
    return video, ArrayRecording(points, name="tracks.csv", **names), game.events


@pytest.fixture(scope="session")
def material(match):
    video, tracks, hits = match
    settings = HitSettings(preset="pers", fine=FINE, coarse={"window": 15}, **VIEW)
    return read_material([Footage(video, tracks)], [hits], settings)


@pytest.fixture(scope="session")
def paper(material):
    material.trainer.fit()
    return material.trainer.detector


@pytest.fixture(scope="session")
def tracking(match):
    video, _, hits = match
    return HitDetector(training_steps=50, folds=2, **VIEW).fit([video], [hits])

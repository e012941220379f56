from io import BytesIO

import torchspot
from tests.gestures.toys import FPS, LABELS, PRESET, TRAINING
from tests.hits import scenes
from torchspot.report.sweeps import detection_figure, parameters_figure


def curves(result):
    """Draw both figures, and return each varied setting's values and figures."""
    figure = parameters_figure(result.table, result.best, result.swept, result.figure)
    for drawn in (figure, detection_figure(result.table, result.best)):
        drawn.savefig(BytesIO(), dpi=20)
    return {axes.get_xlabel(): axes.lines[0].get_data() for axes in figure.axes}


def test_a_curve_holds_the_other_settings_at_their_optimum():
    positions, hits = scenes.rally(600, 0)
    coarse = {"smoothing": 1, "window": [3, 9, 15], "delay": [-8, 0], "chord": 0}
    result = torchspot.sweep({"preset": "pers", "coarse": coarse}, [positions], [hits], fps=15)
    drawn, table = curves(result), result.table
    assert [*drawn] == ["coarse.window", "coarse.delay"]
    at_best = table[table["coarse.delay"] == result.settings["coarse.delay"]]
    assert [[*side] for side in drawn["coarse.window"]] == [[3, 9, 15], [*at_best.total_rate]]


def test_words_and_lists_are_settings_too():
    paper = {"normalisation": ["N1", "N2"], "fillers": [[5], [5, 9]], "relative_threshold": 0.3}
    result = torchspot.sweep(PRESET | {"paper": paper}, [TRAINING], [LABELS], fps=FPS, split=True)
    drawn = curves(result)
    assert [*drawn["paper.normalisation"][0]] == ["N1", "N2"]
    assert [*drawn["paper.fillers"][0]] == ["(5,)", "(5, 9)"]

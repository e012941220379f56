"""The Python examples in the manual of version 0.1.0 run unchanged."""

import pytest

from tests.released.stored import FOLDER
from tests.test_docs import BLOCK, PAGES


def todays_examples(page):
    return "\n".join(block[2] for block in BLOCK.finditer(page.read_text("utf-8")) if not block[1])


@pytest.mark.parametrize("path", sorted(FOLDER.glob("manual/*.txt")), ids=lambda path: path.stem)
def test_examples_run(path, tmp_path, monkeypatch):
    source = path.read_text("utf-8")
    if any(todays_examples(page).startswith(source) for page in PAGES):
        pytest.skip("Today's manual has the same examples, which tests/test_docs.py runs.")
    monkeypatch.chdir(tmp_path)
    exec(compile(source, path, "exec"), {"__name__": "example"})

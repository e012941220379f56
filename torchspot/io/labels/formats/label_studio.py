"""Label Studio's video timelines: frames from 1, end included, at the project's own rate."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import isnan
from urllib.parse import unquote

from torchspot.errors import InputError
from torchspot.io.labels.export import Export
from torchspot.io.labels.formats.json_fields import Node, dumped, present, roots
from torchspot.io.labels.source import LabelSource
from torchspot.io.labels.types import Label, Labels, stacked
from torchspot.io.paths import RECORDINGS, entries
from torchspot.io.tables.cells import composed


def read(source: LabelSource) -> Labels:
    """Read each task's annotation. Predictions are read only from a file with no annotation."""
    tasks, source.clock = roots(source, "task"), "player"
    if not all("data" in task.fields for task in tasks):
        raise InputError(
            f"{source.path} is neither E2E-Spot's JSON nor a list of Label Studio tasks. "
            "In Label Studio, export as JSON, not JSON-MIN."
        )
    noun = "annotation" if any(task.fields.get("annotations") for task in tasks) else "prediction"
    labels: list[Label] = []
    uploads = _uploads(source)
    for task in tasks:
        kept = [
            one for one in task.children(f"{noun}s", noun) if not one.fields.get("was_cancelled")
        ]
        chosen = [one for one in kept if one.fields.get("ground_truth")] or kept
        if len(chosen) > 1:
            raise task.error(f"has {len(chosen)} {noun}s. Keep one, or mark one as ground truth.")
        if chosen:  # A task that nobody has done is not known to be free of events.
            labels += _labels(task.child("data"), chosen[0], uploads)
    if tasks and not labels:
        raise InputError(
            f"{source.path} has no finished task. Submit the annotations and export again."
        )
    return stacked(labels)


def write(exports: Sequence[Export]) -> str:
    """Return a task for each recording. Detections are predictions, which are there to correct."""
    found = any(e.confidence is not None for export in exports for e in export.file.events)
    return dumped([_task(export, "predictions" if found else "annotations") for export in exports])


def _labels(data: Node, annotation: Node, uploads: dict[str, list[str]]) -> Iterator[Label]:
    file = data.source.recording(*_names(data, uploads))
    yield Label(data.place, file, subject=data.text("subject"))
    results = annotation.children("result", "result")
    signs = {"ranges", "timelinelabels"}
    timelines = [result for result in results if signs & result.child("value").fields.keys()]
    if results and not timelines:
        raise annotation.error("has no timeline labels. Label with the TimelineLabels tag.")
    rate = data.source.options.label_fps or data.number("label_fps", 1e-3)
    if timelines and isnan(rate):
        raise data.error(
            "does not say at what rate its frames were counted. Give the Video tag's frameRate "
            "as --label-fps; without that attribute it is 24, whatever the video's rate."
        )
    for result in timelines:
        value, meta = result.child("value"), result.child("meta")
        for span in value.children("ranges", "range"):
            first, last = (span.number(key, 1) for key in ("start", "end"))
            if last < first:
                raise span.error("ends before it starts. Swap or correct the two.")
            start = (first - 1) / rate
            stop = start if first == last else last / rate
            label = Label(span.place, file, actor=meta.text("actor"), start_s=start, stop_s=stop)
            label = label._replace(confidence=result.number("score"), layer=meta.text("layer"))
            for text in value.get("timelinelabels", list, None) or [""]:
                yield label._replace(label=str(text).strip())


def _uploads(source: LabelSource) -> dict[str, list[str]]:
    """Return the names of the recordings at hand, by what an upload would be stored as."""
    given, uploads = source.options.recording, defaultdict(list)
    folders = [folder for folder in (given, source.path.parent) if folder and folder.is_dir()]
    for name in dict.fromkeys(path.name for one in folders for path in entries(one, RECORDINGS)):
        uploads[_stored(name)].append(name)
    return uploads


def _stored(name: str) -> str:
    """Return a name as Label Studio's server, which is Django, stores it."""
    return re.sub(r"[^-\w.]", "", composed(name).strip().replace(" ", "_"))


def _names(data: Node, uploads: dict[str, list[str]]) -> list[str]:
    """Return what a task's video may be called on this machine."""
    texts = [x for x in (data.fields.get("video"), *data.fields.values()) if isinstance(x, str)]
    address = next((text for text in texts if text == data.fields.get("video") or "/" in text), "")
    if not address:
        raise data.error("names no video. Put its path under 'video' in the task's data.")
    served = re.match(r"/data/|\w+://", address)
    path = unquote(address.partition("?d=")[2] or address.partition("?")[0]) if served else address
    name = path.rpartition("/")[2]
    if not served or "?d=" in address:
        return [path]
    if "/upload/" not in path:
        return [name]
    original = re.sub(r"^[0-9a-f]{8}-", "", name)  # An upload gets these before its name.
    twins, given = uploads.get(_stored(original), []), data.source.options.recording
    if len(twins) > 1 and not (given and given.is_file()):
        raise data.error(f"may be about {twins[0]} or {twins[1]}. Move the other one away.")
    return [*twins, original, name]


def _task(export: Export, kind: str) -> dict[str, object]:
    spans = export.spans()
    rate = export.options.label_fps or round(export.timeline.fps or 1 / export.timeline.step, 6)
    results = []
    for number, (event, start, stop) in enumerate(spans):
        first = round(start * rate) + 1
        last = max(first, round(stop * rate)) if event.length > 1 else first
        results.append(
            present(
                id=f"event{number}",
                type="timelinelabels",
                from_name="videoLabels",
                to_name="video",
                value={"ranges": [{"start": first, "end": last}], "timelinelabels": [event.label]},
                score=event.confidence,
                meta=present(actor=event.actor, layer=event.layer) or None,
            )
        )
    data = present(video=export.name, label_fps=rate, subject=export.file.subject)
    return {"data": data, kind: [{"result": results}]}

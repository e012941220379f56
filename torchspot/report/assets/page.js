// Shows what page_data.py computed. Users' text enters the page as text nodes only.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const video = byId("video");
const level = () => data.levels[byId("threshold").value];
const recording = () => data.recordings[byId("recording").value];
const share = (time) => (time - recording().start) / (recording().stop - recording().start);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children) node.append(child);
  return node;
}
const html = (tag, attributes = {}, children = []) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, children = []) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function clock(seconds, digits = 2) {
  const rounded = Number(seconds.toFixed(digits));
  const rest = (rounded % 60).toFixed(digits).padStart(digits ? digits + 3 : 2, "0");
  return `${Math.floor(rounded / 60)}:${rest}`;
}

// The timeline. A lane's x is in seconds, and its y runs upward, with scores from 0 to 100.

function lane(points, children = []) {
  const { start, stop } = recording();
  const frame = { viewBox: `${start} -12 ${stop - start} 124`, preserveAspectRatio: "none" };
  return svg("svg", frame, [...children, svg("polyline", { points })]);
}

function bar({ kind, label, actor, start, stop, score }) {
  const y = kind === "true" || kind === "missed" ? 54 : 4;
  const about = [label, actor, kind, `${clock(start)} to ${clock(stop)}`, score];
  const title = svg("title", {}, [about.filter((part) => part !== null).join(", ")]);
  return svg("rect", { class: kind, x: start, width: stop - start, y, height: 42 }, [title]);
}

function scoreLane(row) {
  const y = 100 * level().threshold;
  const bars = level().bars[byId("recording").value].filter(
    ({ label, actor }) => label === row.label && (!row.actor || !actor || actor === row.actor),
  );
  const threshold = svg("line", { x1: recording().start, x2: recording().stop, y1: y, y2: y });
  return lane(row.points, [...bars.map(bar), threshold]);
}

function showTimeline() {
  const { signals, rows } = recording();
  const names = [...signals, ...rows].map(({ name }) => html("div", { title: name }, [name]));
  byId("names").replaceChildren(...names);
  byId("lanes").replaceChildren(
    ...signals.map(({ points }) => lane(points)),
    ...rows.map(scoreLane),
    html("div", { id: "axis" }),
    html("div", { id: "cursor" }),
  );
  zoom();
}

function zoom() {
  const { start, stop } = recording();
  const factor = 2 ** byId("zoom").value;
  const least = (stop - start) / factor / 10;
  const step = [0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600].find((s) => s >= least) ?? 3600;
  const ticks = [];
  for (let time = Math.ceil(start / step) * step; time < stop; time += step) {
    const text = clock(time, step < 1 ? 1 : 0);
    ticks.push(html("span", { style: `left: ${100 * share(time)}%` }, [text]));
  }
  byId("lanes").style.width = `${100 * factor}%`;
  byId("axis").replaceChildren(...ticks);
  moveCursor(now);
}

let now = 0;

function moveCursor(time) {
  now = time;
  byId("time").value = clock(time);
  byId("cursor").style.left = `${100 * share(time)}%`;
  const scroller = byId("scroller");
  const left = byId("cursor").offsetLeft - scroller.scrollLeft;
  if (left < 0 || left > scroller.clientWidth) scroller.scrollLeft += left - scroller.clientWidth / 2;
}

function seek(time) {
  if (!video.hidden) video.currentTime = time - recording().start;
  moveCursor(time);
}

function showRecording() {
  const encoded = recording().video;
  video.pause();
  video.hidden = !encoded;
  if (encoded) {
    URL.revokeObjectURL(video.src);
    const text = atob(encoded);
    const bytes = new Uint8Array(text.length).map((_, at) => text.charCodeAt(at));
    video.src = URL.createObjectURL(new Blob([bytes], { type: "video/mp4" }));
  }
  now = recording().start;
  showTimeline();
}

// The figures.

const tableRow = (name, cells) => html("tr", {}, [html("th", {}, [name]), ...cells]);
const headings = (names) => tableRow("", names.map((name) => html("th", {}, [name])));

function showClasses({ score, labels }) {
  const counts = ["true", "found", "missed", "false"];
  const row = (name, figures) => {
    const rates = ["precision", "recall", "f1"].map((key) => figures[key].toFixed(3));
    const cells = [...counts.map((key) => figures[key]), ...rates];
    return tableRow(name, cells.map((cell) => html("td", {}, [cell])));
  };
  byId("rule").textContent = score.iou
    ? `Classes, matched at IoU ${score.iou}`
    : `Classes, matched within ${score.tolerance_s} s`;
  byId("classes").replaceChildren(
    headings([...counts, "precision", "recall", "F1"]),
    ...labels.map((label) => row(label, score.classes[label])),
    row("total", score.total),
  );
}

function showConfusion({ labels, confusion }) {
  const names = [...labels, "background"];
  const most = Math.max(1, ...confusion.flat());
  const cell = (count, right) => {
    const style = `--share: ${55 * Math.sqrt(count / most)}%`;
    return html("td", { class: right ? "right" : "false", style }, [count || ""]);
  };
  byId("confusion").replaceChildren(
    headings(names),
    ...confusion.map((row, i) => tableRow(names[i], row.map((count, j) => cell(count, i === j)))),
  );
}

function card(error, scoreName, otherName) {
  const { name, thumbnails } = data.recordings[error.recording];
  const actor = error.actor ? ` (${error.actor})` : "";
  const other = error.other ? `, ${otherName} ${error.other}` : "";
  const button = html("button", {}, [
    html("img", { src: thumbnails[error.frames], alt: "" }),
    html("span", {}, [`${error.label}${actor}: ${scoreName} ${error.score.toFixed(2)}${other}`]),
    html("small", {}, [`${name} at ${clock(error.start)}, frames ${error.frames.join(" to ")}`]),
  ]);
  button.onclick = () => {
    byId("recording").value = error.recording;
    showRecording();
    seek(error.start);
    scrollTo(0, 0);
  };
  return button;
}

function showFigures() {
  const { threshold, score, bars, misses, false: falseEvents } = level();
  byId("level").value = threshold.toLocaleString("en", { minimumFractionDigits: 2 });
  byId("threshold").ariaValueText = threshold;
  byId("judged").hidden = !score;
  if (!score) {
    byId("summary").textContent = `${bars.flat().length} events. No truth was given.`;
    return;
  }
  const { f1, missed, false: falseCount } = score.total;
  const hourly = score.false_per_hour === null ? "" : ` (${score.false_per_hour.toFixed(1)} an hour)`;
  byId("summary").textContent = `F1 ${f1.toFixed(3)}, ${missed} missed, ${falseCount} false${hourly}`;
  showClasses(level());
  showConfusion(level());
  byId("misses").replaceChildren(...misses.map((e) => card(e, "best score", "taken for")));
  byId("false").replaceChildren(...falseEvents.map((e) => card(e, "confidence", "really")));
}

document.title = byId("title").textContent = data.title;
byId("notes").append(...data.notes.map((note) => html("li", {}, [note])));
byId("recording").append(...data.recordings.map(({ name }, number) => new Option(name, number)));
Object.assign(byId("threshold"), { max: data.levels.length - 1, value: data.start });

byId("threshold").oninput = () => {
  showFigures();
  showTimeline();
};
byId("recording").onchange = showRecording;
byId("zoom").oninput = zoom;
byId("lanes").onclick = ({ clientX }) => {
  const { left, width } = byId("lanes").getBoundingClientRect();
  const { start, stop } = recording();
  seek(start + ((clientX - left) / width) * (stop - start));
};
video.ontimeupdate = () => video.hidden || moveCursor(recording().start + video.currentTime);

showFigures();
showRecording();

// The report. It shows what page_data.py computed.

const VERDICTS = {
  t: { colour: "true", text: "true, matched" },
  m: { colour: "missed", text: "true, missed" },
  r: { colour: "right", text: "detected, matched" },
  f: { colour: "false", text: "detected, false" },
  u: { colour: "unjudged", text: "detected, not scored" },
};
const level = () => data.levels[byId("threshold").value];

/** A video in the page, in which the nth frame after `first` begins at n / `fps` seconds. */
class EmbeddedFilm {
  video = Object.assign(html("video"), { muted: true, playsInline: true });

  constructor({ encoded, first, fps }) {
    Object.assign(this, { first, fps });
    this.video.src = URL.createObjectURL(new Blob([bytesOf(encoded)], { type: "video/mp4" }));
    this.ready = new Promise((resolve, reject) => {
      this.video.onloadeddata = resolve;
      this.video.onerror = () => reject(new Error("This browser cannot play H.264 video."));
    });
  }

  get hasEnded() {
    return this.video.ended;
  }

  async picture(frame, isPlaying) {
    await this.ready;
    if (!isPlaying) {
      this.video.currentTime = (frame - this.first + 0.5) / this.fps;
      await new Promise((resolve) => this.video.addEventListener("seeked", resolve, { once: true }));
    }
    return this.video;
  }

  run(frame) {
    this.video.currentTime = (frame - this.first + 0.5) / this.fps;
    return this.video.play().catch(() => {}); // A pause that comes first refuses it.
  }

  position(speed) {
    this.video.playbackRate = speed;
    return this.first + this.video.currentTime * this.fps;
  }

  halt() {
    this.video.pause();
  }
}

function load(number) {
  const stored = data.recordings[number];
  const places = stored.places && new Packed(stored.places);
  stored.film ??= stored.video && new EmbeddedFilm(stored.video);
  return {
    ...stored,
    places: places && ((frame) => places.row(frame)),
    curves: stored.curves.map((curve) => ({ ...curve, trace: new Packed(curve.trace) })),
  };
}

/** Returns one of a recording's events as it stands at the threshold, or null if it is not there. */
function barOf(number, index) {
  const { verdicts, others } = level().recordings[number];
  const verdict = VERDICTS[verdicts[index]];
  if (!verdict) return null;
  const [label, actor, start, end, score] = data.recordings[number].events[index];
  const half = Number(!"tm".includes(verdicts[index]));
  return {
    index,
    label: data.labels[label].name,
    actor,
    start,
    end,
    score,
    verdict,
    half,
    other: others[index],
  };
}

function showLanes() {
  const { events, curves } = viewer.recording;
  const colours = new Map(Object.values(VERDICTS).map((one) => [one, themed(one.colour)]));
  const bars = events.map((_, index) => barOf(viewer.number, index)).filter(Boolean);
  for (const bar of bars) bar.colour = colours.get(bar.verdict);
  const byLabel = Map.groupBy(bars, (bar) => bar.label);
  const known = data.labels.filter(({ name }) => byLabel.has(name) || curves.some((c) => c.label === name));
  const kept = bars.find((bar) => bar.index === viewer.timeline.selected?.index);
  viewer.timeline.setLanes(
    viewer.lanes(known, ({ name }, actor) => ({
      bars: (byLabel.get(name) ?? []).filter(
        (bar) => !actor || !viewer.recording.actors.includes(bar.actor) || bar.actor === actor,
      ),
      curve: curves.find((curve) => curve.label === name && (!actor || curve.actor === actor))?.trace,
      threshold: level().threshold,
    })),
  );
  viewer.timeline.selected = kept ?? null;
  showEvent(kept);
  const present = new Set(bars.map((bar) => bar.verdict));
  const key = (one) => html("span", {}, [swatch(colours.get(one)), one.text]);
  byId("legend").replaceChildren(...[...colours.keys()].filter((one) => present.has(one)).map(key));
}

const named = ({ label, actor }) => (actor ? `${label} (${actor})` : label);
const framesOf = ({ start, end }) => (start === end ? `frame ${start}` : `frames ${start} to ${end}`);

function scored({ half, score, other }) {
  const mistake = other ? `, ${half ? "really" : "taken for"} ${other}` : "";
  return `${half ? "confidence" : "best score"} ${score.toFixed(2)}${mistake}`;
}

function showEvent(bar) {
  const hint = "Click an event, or step through them with ↑ and ↓, and through errors with Shift.";
  const parts = bar && [
    swatch(bar.colour),
    html("strong", {}, [named(bar)]),
    `${bar.verdict.text}, ${scored(bar)}`,
    html("span", { class: "faint" }, [`${viewer.recording.clock.text(bar.start)}, ${framesOf(bar)}`]),
  ];
  byId("event").replaceChildren(...(parts ?? [html("span", { class: "faint" }, [hint])]));
}

async function visit(number, index) {
  const start = index === undefined ? 0 : barOf(number, index).start;
  if (!(await viewer.go(number, start))) return;
  const bar = viewer.timeline.lanes.flatMap((lane) => lane.bars ?? []).find((b) => b.index === index);
  if (bar) viewer.show(bar);
  scrollTo(0, 0);
}

function card([number, index]) {
  const [bar, { name, knots, thumbnails }] = [barOf(number, index), data.recordings[number]];
  return html("button", { onclick: () => visit(number, index) }, [
    html("img", { src: thumbnails[`${bar.start},${bar.end}`], alt: "" }),
    html("span", {}, [`${named(bar)}: ${scored(bar)}`]),
    html("small", {}, [`${name} at ${new Clock(knots).text(bar.start)}, ${framesOf(bar)}`]),
  ]);
}

const tableRow = (name, cells) => html("tr", {}, [html("th", {}, [name]), ...cells]);
const headings = (names) =>
  tableRow(
    "",
    names.map((name) => html("th", {}, [name])),
  );

function showCounts(id, rows) {
  const row = ([name, figures]) => {
    const counts = ["true", "found", "matched", "missed", "false"].map((key) => figures[key]);
    const rates = ["precision", "recall", "f1"].map((key) => figures[key].toFixed(3));
    return tableRow(
      name,
      [...counts, ...rates].map((cell) => html("td", {}, [cell])),
    );
  };
  const columns = ["true", "detected", "matched", "missed", "false", "precision", "recall", "F1"];
  byId(id).replaceChildren(headings(columns), ...rows.map(row));
  byId(id).parentElement.hidden = rows.length < 2;
}

function showConfusion({ labels, confusion }) {
  const names = [...labels, "background"];
  const most = confusion.flat().reduce((a, b) => Math.max(a, b), 1);
  const cell = (count, isRight) => {
    const style = `--colour: var(--${isRight ? "right" : "false"}); --share: ${55 * Math.sqrt(count / most)}%`;
    return html("td", { style }, [count || ""]);
  };
  byId("confusion").replaceChildren(
    headings(names),
    ...confusion.map((row, i) =>
      tableRow(
        names[i],
        row.map((count, j) => cell(count, i === j)),
      ),
    ),
  );
}

function showFigures() {
  const { threshold, score, labels, recordings, actors, misses, false: falseEvents } = level();
  byId("level").value = threshold.toLocaleString("en", { minimumFractionDigits: 2 });
  byId("threshold").ariaValueText = threshold;
  for (const part of document.querySelectorAll(".judged")) part.hidden = !score;
  if (!score) {
    const count = recordings.reduce((sum, { verdicts }) => sum + verdicts.replaceAll(".", "").length, 0);
    byId("summary").textContent = `${counted(count, "event")}. No truth was given.`;
    return;
  }
  const { f1, missed, false: falseCount } = score.total;
  const hourly = score.false_per_hour === null ? "" : ` (${score.false_per_hour.toFixed(1)} an hour)`;
  byId("summary").textContent = `F1 ${f1.toFixed(3)}, ${missed} missed, ${falseCount} false${hourly}`;
  const rules = [
    score.iou && `at IoU ${score.iou}`,
    score.tolerance_s !== null && `within ${score.tolerance_s} s`,
  ];
  byId("rule").textContent = `Classes, matched ${rules.filter(Boolean).join(", instants ")}`;
  const link = (number) => html("button", { onclick: () => visit(number) }, [data.recordings[number].name]);
  showCounts("classes", [...labels.map((label) => [label, score.classes[label]]), ["total", score.total]]);
  showCounts(
    "recordings",
    recordings.flatMap(({ counts }, n) => (counts ? [[link(n), counts]] : [])),
  );
  showCounts("actors", actors);
  showConfusion(level());
  byId("misses").replaceChildren(...misses.map(card));
  byId("false").replaceChildren(...falseEvents.map(card));
}

function setLevel(place) {
  byId("threshold").value = place;
  showFigures();
  if (viewer.recording) showLanes();
}

function addNote(text) {
  byId("notes").append(html("li", {}, [text]));
  byId("trouble").hidden = false;
}

const viewer = new Viewer(
  {
    load,
    opened: showLanes,
    selected: showEvent,
    remember: () => ({ threshold: level().threshold }),
    recall({ threshold }) {
      const place = data.levels.findIndex((one) => one.threshold === Number(threshold));
      setLevel(place < 0 ? data.start : place);
    },
  },
  data.recordings.map(({ name }) => name),
);
window.viewer = viewer;

document.title = byId("title").textContent = data.title;
byId("trouble").hidden = true;
data.notes.forEach(addNote);
viewer.player.on.fail = ({ message }) => byId("notes").textContent.includes(message) || addNote(message);
byId("threshold").max = data.levels.length - 1;
byId("threshold").onpointerup = ({ target }) => target.blur();
byId("threshold").oninput = ({ target }) => {
  setLevel(target.value);
  viewer.note();
};
viewer.key(["Shift+ArrowUp", "Shift+ArrowDown"], "Previous or next error", (place) =>
  viewer.step(2 * place - 1, ({ verdict }) => verdict === VERDICTS.m || verdict === VERDICTS.f),
);
viewer.key([",", "."], "Lower or raise the threshold", (place) => {
  setLevel(Number(byId("threshold").value) + 2 * place - 1);
  viewer.note();
});
viewer.restore();

// The player and the timeline with their controls, the keys, and the address that remembers them.

const SPEEDS = [0.1, 0.25, 0.5, 1, 2, 4, 8];
const MOST_ACTORS = 4; // With more, a label has one lane for all.
const KEY_NAMES = { " ": "Space", ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓" };

/**
 * A page gives `load(number)`, which promises a recording as the player takes it, `opened()`, and
 * `selected(bar)`. Its `remember()` and `recall(values)` add to what the address holds.
 */
class Viewer {
  player = new Player();
  timeline = new Timeline();
  number = null;
  #keys = new Map();
  #opening = 0;
  #writing = null;

  constructor(page, names) {
    const { player, timeline } = this;
    this.page = page;
    this.count = names.length;
    player.on.move = () => this.#moved();
    timeline.on.seek = (frame) => player.seek(frame);
    timeline.on.select = (bar) => this.select(bar, bar?.start);
    byId("recording").append(...names.map((name, number) => new Option(name, number)));
    byId("speed").append(...SPEEDS.map((speed) => new Option(`${speed}×`, speed, false, speed === 1)));
    this.#bindControls();
    this.#bindKeys();
    addEventListener("popstate", () => this.restore());
    addEventListener("pageshow", ({ persisted }) => persisted && this.restore());
  }

  get recording() {
    return this.player.recording;
  }

  /** Shows what the address says. */
  async restore() {
    clearTimeout(this.#writing);
    this.#writing = null;
    const values = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
    const whole = (text) => Math.max(0, parseInt(text) || 0);
    this.page.recall?.(values);
    if (!(await this.#open(Math.min(whole(values.recording), this.count - 1)))) return;
    if (values.span) this.timeline.view(whole(values.first), whole(values.span));
    this.select(null, whole(values.frame));
  }

  /** Jumps to a frame of a recording, such that Back returns. Says whether it got there. */
  async go(number, frame = 0, isStep = true) {
    if (isStep) {
      this.#write();
      history.pushState(null, "", location.href);
    }
    if (!(await this.#open(number))) return false;
    this.player.seek(frame);
    return true;
  }

  select(bar, frame) {
    this.timeline.select(bar);
    this.player.actor = bar?.actor ?? null;
    if (frame === undefined) this.player.draw();
    else this.player.seek(frame);
    this.page.selected(bar);
  }

  /** Selects a bar, and brings it into view. */
  show(bar) {
    this.timeline.reveal(bar.start, bar.end, this.recording.fps);
    this.select(bar, bar.start);
  }

  /** Goes to the next or the last of the bars that pass a test. */
  step(way, passes = () => true) {
    const all = new Set(this.timeline.lanes.flatMap((lane) => lane.bars ?? []));
    const bars = [...all].sort((one, other) => way * (one.start - other.start));
    const [{ selected }, { frame }] = [this.timeline, this.player];
    const place = selected?.start === frame ? bars.indexOf(selected) : -1;
    const ahead = place < 0 ? bars.filter((bar) => way * (bar.start - frame) >= 0) : bars.slice(place + 1);
    const next = ahead.find(passes);
    if (next) this.show(next);
  }

  /** Plays the selected bar, with a moment on either side. */
  replay() {
    const [bar, margin] = [this.timeline.selected, Math.round(this.recording.fps / 2)];
    if (bar) this.playThrough(bar.start - margin, bar.end + margin, bar.start);
  }

  playThrough(first, last, rest) {
    this.player.seek(first);
    this.player.play(Math.min(last, this.recording.frames - 1), rest);
  }

  /** Returns the channels' lanes, and then each label's under the name of its layer. */
  lanes(labels, laneOf) {
    const { channels, actors } = this.recording;
    const apart = actors.length > 1 && actors.length <= MOST_ACTORS ? actors : [null];
    const caption = ({ isInstant, layer }) =>
      isInstant ? "Instants" : layer ? `Layer ${layer}` : "Intervals";
    const groups = Map.groupBy(labels, caption);
    const labelled = [...groups.keys()].sort(
      (a, b) => (a === "Instants") - (b === "Instants") || a.localeCompare(b),
    );
    const lanes = labelled.flatMap((name) => [
      ...(groups.size > 1 ? [{ name, caption: true }] : []),
      ...groups
        .get(name)
        .flatMap((label) =>
          apart.map((actor) => ({
            name: actor ? `${label.name} (${actor})` : label.name,
            ...laneOf(label, actor),
          })),
        ),
    ]);
    return byId("stage").hidden ? [...channels, ...lanes] : [...lanes, ...channels];
  }

  /** Binds keys, such as "Shift+ArrowLeft", to an action that gets the key's place among them. */
  key(keys, text, act, { repeats = false, shown = keys } = {}) {
    keys.forEach((key, place) => this.#keys.set(key, { repeats, act: () => act(place) }));
    const named = (key) => key.replace(/Arrow\w+| /, (name) => KEY_NAMES[name]);
    const term = html(
      "dt",
      {},
      shown.map((key) => html("kbd", {}, [named(key)])),
    );
    byId("keys")
      .querySelector("dl")
      .append(html("div", {}, [term, html("dd", {}, [text])]));
  }

  /** Writes the place into the address, at once and then no more often than browsers allow. */
  note() {
    if (this.#writing) return;
    this.#write();
    this.#writing = setTimeout(() => {
      this.#writing = null;
      this.#write();
    }, 700);
  }

  #write() {
    if (this.number === null) return;
    const { first, span } = this.timeline;
    const place = { recording: this.number, frame: this.player.frame };
    const view = { first: Math.round(first), span: Math.round(span) };
    history.replaceState(
      null,
      "",
      `#${new URLSearchParams({ ...place, ...view, ...this.page.remember?.() })}`,
    );
  }

  async #open(number) {
    const opening = ++this.#opening;
    if (number !== this.number) {
      const recording = await this.page.load(number);
      if (opening !== this.#opening) return false;
      recording.clock = new Clock(recording.knots);
      recording.channels = recording.signals.map(({ name, usual, trace }) => ({
        name,
        usual,
        traces: [new Packed(trace)],
      }));
      this.player.open(recording);
      this.number = number;
      this.timeline.open(recording.frames, recording.clock, recording.opening ?? recording.frames);
      this.page.opened();
    }
    byId("recording").value = number;
    return true;
  }

  #moved() {
    const { frame, isPlaying } = this.player;
    byId("time").value = this.recording.clock.text(frame);
    if (document.activeElement !== byId("frame")) byId("frame").value = frame;
    byId("play").ariaLabel = isPlaying ? "Pause" : "Play";
    this.timeline.moveCursor(frame, isPlaying);
    this.page.moved?.();
    this.note();
  }

  #bindControls() {
    const { player, timeline } = this;
    byId("play").onclick = () => player.toggle();
    byId("help").onclick = () => byId("keys").showModal();
    byId("zoom-in").onclick = () => timeline.zoom(2);
    byId("zoom-out").onclick = () => timeline.zoom(0.5);
    byId("zoom-all").onclick = () => timeline.view(0, Infinity);
    byId("flip").onclick = () => {
      player.isFlipped = !player.isFlipped;
      player.draw();
    };
    byId("speed").onchange = ({ target }) => {
      player.speed = Number(target.value);
      target.blur();
    };
    byId("recording").onchange = ({ target }) => {
      target.blur();
      this.go(Number(target.value));
    };
    byId("frame").onblur = () => (byId("frame").value = player.frame);
    byId("frame").onkeydown = ({ key, target }) => {
      if (key !== "Enter") return;
      const parts = target.value.split(":").map(Number);
      const seconds = parts.reduce((sum, part) => 60 * sum + part);
      const frame = /[:.]/.test(target.value) ? this.recording.clock.frame(seconds) : parts[0];
      target.blur();
      if (Number.isFinite(frame)) this.go(this.number, Math.round(frame));
    };
    // A button that kept the focus would take Space and Enter.
    addEventListener("mousedown", (down) => down.target.closest("button") && down.preventDefault());
  }

  #bindKeys() {
    const { player, timeline } = this;
    const repeats = { repeats: true };
    const either = (keys, text, act) => this.key(keys, text, (place) => act(2 * place - 1), repeats);
    const by = (frames) => player.seek(player.frame + Math.round(frames));
    this.key([" "], "Play or pause", () => player.toggle());
    either(["ArrowLeft", "ArrowRight"], "One frame", by);
    either(["Shift+ArrowLeft", "Shift+ArrowRight"], "Ten frames", (way) => by(10 * way));
    either(["PageUp", "PageDown"], "Most of the view", (way) => by(0.8 * way * timeline.span));
    either(["Home", "End"], "First or last frame", (way) => by(way * timeline.frames));
    this.key(["G"], "Go to a frame or a time", () => byId("frame").select());
    either(["ArrowUp", "ArrowDown"], "Previous or next event", (way) => this.step(way));
    this.key(["R"], "Replay the event", () => (this.page.replay ?? (() => this.replay()))());
    either(["-", "+"], "Zoom, also by Ctrl and the wheel", (way) => timeline.zoom(2 ** way));
    this.#keys.set("=", this.#keys.get("+"));
    this.key(["Z"], "Show all", () => timeline.view(0, Infinity));
    either(["<", ">"], "Slower or faster", (way) => {
      byId("speed").selectedIndex = clamp(byId("speed").selectedIndex + way, 0, SPEEDS.length - 1);
      player.speed = Number(byId("speed").value);
    });
    either(["[", "]"], "Previous or next recording", (way) => {
      if (this.number + way >= 0 && this.number + way < this.count) this.go(this.number + way);
    });
    this.#keys.set("?", { act: () => byId("keys").showModal() });
    addEventListener("keydown", (press) => this.#press(press));
  }

  #press(press) {
    const { key, target, shiftKey } = press;
    const isSign = key.length === 1 && key.toLowerCase() === key.toUpperCase();
    const withControl = (press.ctrlKey || press.metaKey) && !press.altKey;
    const isOwn =
      target.matches("input:not([type]), select") ||
      (target.matches("[type=range]") && /^(Arrow|Page|Home|End)/.test(key)) ||
      (target.matches("button, [type=checkbox]") && (key === " " || key === "Enter"));
    if (key === "Escape") target.blur();
    // Some keyboards need Alt for signs, and Alt with an arrow is the browser's Back.
    if (isOwn || (press.altKey && !isSign) || !this.recording || document.querySelector("dialog[open]"))
      return;
    const name = key.length === 1 ? key.toUpperCase() : key;
    const bound = this.#keys.get(
      `${withControl ? "Ctrl+" : ""}${shiftKey && !isSign ? "Shift+" : ""}${name}`,
    );
    if (!bound) return;
    press.preventDefault();
    if (bound.repeats || !press.repeat) bound.act();
  }
}

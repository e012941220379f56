// The timeline: an overview, a ruler and lanes. Its x is in frames, and frame n lies from n to n + 1.
//
// A lane has a `name`, and is a `caption`, a channel with `traces` (the finest that holds the view
// is drawn), or a label's with `bars` and perhaps a score `curve` and its `threshold`. A bar has
// `start`, `end`, `colour`, and perhaps `text`, `isFixed` and a `half` of 0 or 1. One that `isOpen` has a `score`.

const LEAST_FRAMES = 12;
const GRIP = 5;
const TICKS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600];

class Timeline {
  lanes = [];
  veiled = []; // Spans that are not checked.
  lit = []; // Spans that are being asked about.
  selected = null;
  /** Callbacks: `seek(frame)`, `select(bar)`, `viewed()`, and to edit `draw` and `reshape`. */
  on = {};
  #frame = 0;
  #pending = null;
  #dragged = null;

  constructor() {
    new ResizeObserver(() => this.redraw()).observe(byId("scroller"));
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.redraw();
    byId("overview").onpointerdown = (down) =>
      this.#follow(down, ({ offsetX }) => {
        const frame = this.#inside((offsetX / this.width) * this.frames);
        this.view(frame - this.span / 2, this.span);
        this.on.seek(frame);
      });
    byId("ruler").onpointerdown = (down) => this.#scrub(down);
    byId("lanes").onpointerdown = (down) => this.#press(down);
    byId("lanes").onpointermove = (move) => {
      const { lane, bar, edge } = this.#under(move);
      const free = lane?.bars && this.on.draw ? "crosshair" : "";
      byId("lanes").style.cursor = edge ? "ew-resize" : bar ? "pointer" : free;
    };
    for (const id of ["overview", "ruler", "lanes"]) {
      byId(id).addEventListener("wheel", (wheel) => this.#turn(wheel), { passive: false });
    }
  }

  open(frames, clock, span) {
    Object.assign(this, { frames, clock, lanes: [], veiled: [], lit: [], selected: null });
    this.view(0, span);
  }

  get width() {
    return Math.max(1, byId("scroller").clientWidth - byId("names").offsetWidth);
  }

  x(frame) {
    return ((frame - this.first) / this.span) * this.width;
  }

  view(first, span) {
    this.span = clamp(span, Math.min(LEAST_FRAMES, this.frames), this.frames);
    this.first = clamp(first, 0, this.frames - this.span);
    this.redraw();
    this.on.viewed?.();
  }

  zoom(factor, about = this.#frame + 0.5) {
    const share = (about - this.first) / this.span;
    const span = clamp(this.span / factor, LEAST_FRAMES, this.frames);
    this.view(about - (share >= 0 && share <= 1 ? share : 0.5) * span, span);
  }

  /** Brings frames into view, at a scale at which they can be made out. */
  reveal(start, end, leastSpan = 0) {
    const length = Math.max(end + 1 - start, leastSpan);
    const span = this.span < 1.2 * length || this.span > 25 * length ? 4 * length : this.span;
    const isSeen = span === this.span && start >= this.first && end < this.first + span;
    if (!isSeen) this.view((start + end + 1 - span) / 2, span);
  }

  moveCursor(frame, isPlaying) {
    this.#frame = frame;
    if (frame + 1 <= this.first || frame >= this.first + this.span) {
      this.view(frame - this.span * (isPlaying ? 0.1 : 0.5), this.span);
    }
    this.#placeCursor();
  }

  select(bar) {
    this.selected = bar;
    const place = this.lanes.findIndex((lane) => lane.bars?.includes(bar));
    this.redraw();
    const [row, scroller] = [byId("names").children[place], byId("scroller")];
    if (!row) return;
    const top = row.offsetTop - scroller.offsetTop;
    scroller.scrollTop = clamp(scroller.scrollTop, top + row.offsetHeight - scroller.clientHeight, top);
  }

  setLanes(lanes) {
    this.lanes = lanes;
    byId("names").replaceChildren(
      ...lanes.map(({ name, caption, colour, traces }) =>
        html("div", { class: caption ? "caption" : "", title: name }, [
          ...(colour ? [swatch(colour)] : []),
          html("span", { class: "cut" }, [name]),
          ...(traces ? [html("span", { class: "scale" }, [html("span"), html("span")])] : []),
        ]),
      ),
    );
    this.#layOut();
    this.redraw();
  }

  redraw() {
    this.#pending ??= requestAnimationFrame(() => {
      this.#pending = null;
      if (!this.frames) return;
      this.#layOut();
      this.#drawOverview();
      this.#drawRuler();
      this.#drawLanes();
      this.#placeCursor();
    });
  }

  /** Gives channels the height that the labels leave, if there is no picture to take it. */
  #layOut() {
    const fixed = (lane) => (lane.caption ? 18 : lane.curve ? 30 : lane.bars ? 22 : 0);
    const spare = byId("scroller").clientHeight - this.lanes.reduce((sum, l) => sum + fixed(l), 0);
    const channels = this.lanes.filter((lane) => lane.traces).length;
    const height = byId("stage").hidden ? clamp(Math.floor(spare / channels), 26, 160) : 28;
    let top = 0;
    this.lanes.forEach((lane, place) => {
      Object.assign(lane, { top, height: fixed(lane) || height });
      byId("names").children[place].style.height = `${lane.height}px`;
      top += lane.height;
    });
    this.height = top;
  }

  #placeCursor() {
    const x = this.x(this.#frame);
    byId("cursor").hidden = this.x(this.#frame + 1) <= 0 || x >= this.width;
    byId("cursor").style.translate = `${Math.max(0, x)}px`;
    byId("cursor").style.width = `${this.width / this.span}px`;
  }

  #drawOverview() {
    const pen = cleared(byId("overview"), this.width, 18);
    const scale = this.width / this.frames;
    const fill = (colour, start, end, top, height) => {
      pen.fillStyle = colour;
      pen.fillRect(start * scale, top, Math.max(1, (end + 1 - start) * scale), height);
    };
    const veil = themed("veil");
    fill(themed("panel"), 0, this.frames, 1, 16);
    for (const [start, end] of this.veiled) fill(veil, start, end, 1, 16);
    for (const bar of this.lanes.flatMap((lane) => lane.bars ?? [])) {
      const lower = bar.half ?? Number(Boolean(bar.isOpen));
      pen.globalAlpha = bar.isOpen ? 0.45 : 1;
      fill(bar.colour, bar.start, bar.end, 4 + 6 * lower, bar.isOpen ? 3 : 5);
    }
    Object.assign(pen, { globalAlpha: 1, strokeStyle: themed("accent"), lineWidth: 1.5 });
    pen.strokeRect(this.first * scale + 0.75, 1, Math.max(2, this.span * scale - 1.5), 16);
  }

  #drawRuler() {
    const pen = cleared(byId("ruler"), this.width, 20);
    const [from, to] = [this.first, this.first + this.span].map((f) => this.clock.seconds(f));
    const least = ((to - from) * 80) / this.width;
    const step = TICKS.find((seconds) => seconds >= least) ?? 3600 * Math.ceil(least / 3600);
    const digits = step < 0.1 ? 2 : step < 1 ? 1 : 0;
    pen.fillStyle = themed("faint");
    for (let tick = Math.ceil(from / step), last = -Infinity; tick * step < to; tick++) {
      const x = Math.round(this.x(this.clock.frame(tick * step)));
      if (x - last < 56) continue; // A gap in the recording has no width.
      pen.fillRect((last = x), 6, 1, 14);
      pen.fillText(Clock.format(tick * step, digits), x + 4, 11);
    }
  }

  #drawLanes() {
    const pen = cleared(byId("lanes"), this.width, this.height);
    const ink = Object.fromEntries(
      ["veil", "glow", "rule", "panel", "trace", "faint", "ink"].map((name) => [name, themed(name)]),
    );
    const band = (colour, [start, end]) => {
      pen.fillStyle = colour;
      pen.fillRect(this.x(start), 0, Math.max(1, this.x(end + 1) - this.x(start)), this.height);
    };
    for (const span of this.veiled) band(ink.veil, span);
    for (const span of this.lit) band(ink.glow, span);
    const chosen = this.#dragged ?? this.selected;
    if (chosen) {
      pen.globalAlpha = 0.16;
      band(chosen.colour, [chosen.start, chosen.end]);
      pen.globalAlpha = 1;
    }
    this.lanes.forEach((lane, place) => {
      pen.fillStyle = ink.panel;
      if (lane.caption) pen.fillRect(0, lane.top, this.width, lane.height);
      pen.fillStyle = ink.rule;
      pen.fillRect(0, lane.top + lane.height - 1, this.width, 1);
      if (lane.traces) this.#drawChannel(pen, lane, byId("names").children[place], ink);
      for (const bar of lane.bars ?? []) {
        if (bar !== this.#dragged?.from) this.#drawBar(pen, lane, bar, ink);
      }
      if (this.#dragged?.lane === lane) this.#drawBar(pen, lane, this.#dragged, ink);
      if (lane.curve) {
        this.#drawTrace(pen, lane, lane.curve, [0, 1], ink.trace);
        pen.fillStyle = ink.faint;
        const y = lane.top + 2 + (lane.height - 5) * (1 - lane.threshold);
        for (let x = 0; x < this.width; x += 6) pen.fillRect(x, y, 2, 0.75);
      }
    });
  }

  /** The scale takes in the usual values and all that are in view, so no peak is cut off. */
  #drawChannel(pen, lane, name, ink) {
    const stop = this.first + this.span;
    const trace = lane.traces.findLast((one) => one.holds(this.first, stop)) ?? lane.traces[0];
    const known = [...trace.extremes(this.first, stop), ...lane.usual].filter(Number.isFinite);
    const range = known.length ? [Math.min(...known), Math.max(...known)] : [0, 0];
    const digits = clamp(3 + Math.floor(Math.log10(Math.abs(range[1]) / (range[1] - range[0])) || 0), 3, 8);
    const [high, low] = name.querySelector(".scale").children;
    [low.textContent, high.textContent] = range.map((value) => Number(value.toPrecision(digits)));
    this.#drawTrace(pen, lane, trace, range, ink.trace);
  }

  /** Draws from the least to the greatest value of each pixel, or of each row if that is wider. */
  #drawTrace(pen, lane, trace, [low, high], colour) {
    const y = (value) => lane.top + 2 + (lane.height - 5) * (1 - (value - low) / (high - low || 1));
    const step = trace.step * Math.max(1, Math.floor(this.span / this.width / trace.step));
    const start = trace.first + step * Math.floor((this.first - trace.first) / step - 1);
    pen.beginPath();
    for (let frame = start, last = NaN; frame < this.first + this.span + step; frame += step) {
      const [least, most] = trace.extremes(frame, frame + step);
      const [near, far] = last > (least + most) / 2 ? [most, least] : [least, most];
      const x = this.x(frame + step / 2);
      if (Number.isNaN(last)) pen.moveTo(x - 0.5, y(near));
      pen.lineTo(x, y(near));
      pen.lineTo(x, y((last = far)));
    }
    Object.assign(pen, { strokeStyle: colour, lineWidth: 1, lineJoin: "round" });
    pen.stroke();
  }

  #box(lane, bar) {
    const height = (lane.height - 5) / (bar.half === undefined ? 1 : 2);
    const [left, right] = [this.x(bar.start), this.x(bar.end + 1)];
    const spread = bar.start === bar.end ? Math.max(0, 4.5 - (right - left) / 2) : 0;
    const top = lane.top + 2 + (bar.half ?? 0) * height;
    return { left: left - spread, right: Math.max(right + spread, left + 1.5), top, height };
  }

  #drawBar(pen, lane, bar, ink) {
    if (bar.end + 1 < this.first || bar.start > this.first + this.span) return;
    const { left, right, top, height } = this.#box(lane, bar);
    const isChosen = bar === this.selected || bar === this.#dragged;
    const sureness = bar.isOpen ? bar.score : 1;
    pen.beginPath();
    if (bar.start === bar.end) {
      const [x, y] = [(left + right) / 2, top + height / 2];
      for (const corner of [
        [left, y],
        [x, top],
        [right, y],
        [x, top + height],
      ])
        pen.lineTo(...corner);
      pen.closePath();
    } else {
      const from = Math.max(left, -9);
      pen.roundRect(from, top, Math.min(right, this.width + 9) - from, height, 3);
    }
    Object.assign(pen, { fillStyle: bar.colour, globalAlpha: bar.isOpen ? 0.05 + 0.25 * sureness : 1 });
    pen.fill();
    pen.globalAlpha = isChosen ? 1 : 0.25 + 0.75 * sureness;
    if (bar.isOpen || isChosen) {
      pen.setLineDash(bar.isOpen && right - left > 12 ? [4, 2] : []);
      Object.assign(pen, { strokeStyle: isChosen ? ink.ink : bar.colour, lineWidth: isChosen ? 2 : 1 });
      pen.stroke();
      pen.setLineDash([]);
    }
    const from = Math.max(left, 0) + 5;
    if (bar.text && right - from > 20 && pen.measureText(bar.text).width < right - from - 2) {
      pen.fillStyle = bar.isOpen ? ink.ink : "#fff";
      pen.fillText(bar.text, from, top + height / 2 + 0.5);
    }
    pen.globalAlpha = 1;
  }

  #inside(frame) {
    return clamp(Math.floor(frame), 0, this.frames - 1);
  }

  #frameAt(x) {
    return this.#inside(this.first + (x / this.width) * this.span);
  }

  #under({ offsetX: x, offsetY: y }) {
    const lane = this.lanes.find(({ top, height }) => y >= top && y < top + height);
    const distance = (bar) => {
      const { left, right, top, height } = this.#box(lane, bar);
      const away = y < top - 2 || y > top + height + 2 ? Infinity : Math.max(left - x, x - right, 0);
      return away - 0.5 * (bar === this.selected);
    };
    const near = (lane?.bars ?? []).filter((one) => distance(one) < GRIP);
    const bar = near.sort((one, other) => distance(one) - distance(other))[0];
    if (!bar || bar.isFixed || !this.on.reshape) return { lane, bar };
    const { left, right } = this.#box(lane, bar);
    if (bar.start === bar.end) return { lane, bar, edge: "both" };
    const grip = Math.min(GRIP, (right - left) / 4);
    return { lane, bar, edge: x < left + grip ? "start" : x > right - grip ? "end" : null };
  }

  #follow(down, move, release = () => {}) {
    if (down.button) return;
    const stop = new AbortController();
    const listen = (type, act) => down.target.addEventListener(type, act, { signal: stop.signal });
    down.target.setPointerCapture(down.pointerId);
    listen("pointermove", move);
    for (const type of ["pointerup", "pointercancel"]) {
      listen(type, () => {
        stop.abort();
        release(type === "pointerup");
      });
    }
    move(down);
  }

  #scrub(down) {
    this.#follow(down, ({ offsetX }) => this.on.seek(this.#frameAt(offsetX)));
  }

  /** A click selects or seeks. Where the page edits, a drag moves an edge or draws an interval. */
  #press(down) {
    const { lane, bar, edge } = this.#under(down);
    const origin = this.#frameAt(down.offsetX);
    if (!bar) this.on.select(null);
    if (!bar && !(lane?.bars && this.on.draw)) return this.#scrub(down);
    const move = ({ offsetX }) => {
      if ((bar && !edge) || (!this.#dragged && Math.abs(offsetX - down.offsetX) < 4)) return;
      const frame = this.#frameAt(offsetX);
      const fixed = { start: bar?.end, end: bar?.start, both: frame }[edge] ?? origin;
      const [start, end] = [Math.min(fixed, frame), Math.max(fixed, frame)];
      this.#dragged = { colour: lane.colour ?? themed("accent"), ...bar, start, end, lane, from: bar };
      this.on.seek(frame);
      this.redraw();
    };
    this.#follow(down, move, (isDone) => {
      const dragged = this.#dragged;
      this.#dragged = null;
      this.redraw();
      if (!isDone) return;
      if (!dragged) bar ? this.on.select(bar) : this.on.seek(origin);
      else if (bar) this.on.reshape(bar, dragged.start, dragged.end);
      else this.on.draw(lane, dragged.start, dragged.end);
    });
  }

  #turn(wheel) {
    const sideways = wheel.shiftKey ? wheel.deltaX || wheel.deltaY : wheel.deltaX;
    if (wheel.shiftKey || Math.abs(wheel.deltaX) > Math.abs(wheel.deltaY)) {
      this.view(this.first + (sideways / this.width) * this.span, this.span);
    } else if (wheel.ctrlKey || wheel.metaKey || wheel.target.id !== "lanes") {
      const about = wheel.target.id === "overview" ? undefined : this.#frameAt(wheel.offsetX);
      this.zoom(Math.exp(-clamp(wheel.deltaY, -40, 40) / 100), about);
    } else return;
    wheel.preventDefault();
  }
}

// What all parts of a page use. Users' text enters the page as text nodes only.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const themed = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
const bytesOf = (text) => {
  const raw = atob(text);
  return new Uint8Array(raw.length).map((_, at) => raw.charCodeAt(at));
};

function html(tag, attributes = {}, children = []) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node[name] = value;
    else node.setAttribute(name, value);
  }
  for (const child of children) node.append(child);
  return node;
}

const swatch = (colour) => html("span", { class: "swatch", style: `--colour: ${colour}` });

/** Moves each template of the page into the element that it names. */
for (const part of document.querySelectorAll("template")) {
  (byId(part.dataset.into) ?? document.body).append(part.content);
}

/** Sizes a canvas, clears it, and returns a context that draws in the page's pixels. */
function cleared(canvas, width, height) {
  const ratio = devicePixelRatio;
  Object.assign(canvas, { width: Math.round(width * ratio), height: Math.round(height * ratio) });
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const pen = canvas.getContext("2d");
  pen.scale(ratio, ratio);
  pen.font = `11px ${getComputedStyle(canvas).fontFamily}`;
  pen.textBaseline = "middle";
  return pen;
}

/** Returns how many of the first items pass a test that the later ones fail. */
function leading(items, passes) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (passes(items[middle])) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The way between frames and seconds, which is straight between its `[frame, seconds]` knots. */
class Clock {
  constructor(knots) {
    this.knots = knots;
  }

  seconds(frame) {
    return this.#between(frame, 0);
  }

  frame(seconds) {
    return this.#between(seconds, 1);
  }

  text(frame) {
    return Clock.format(this.seconds(frame), 2);
  }

  static format(seconds, digits) {
    const rounded = Number(seconds.toFixed(digits));
    const rest = (rounded % 60).toFixed(digits).padStart(digits ? digits + 3 : 2, "0");
    const [hours, minutes] = [Math.floor(rounded / 3600), Math.floor(rounded / 60) % 60];
    return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
  }

  #between(value, side) {
    const place = clamp(
      leading(this.knots, (knot) => knot[side] <= value),
      1,
      this.knots.length - 1,
    );
    const [before, after] = [this.knots[place - 1], this.knots[place]];
    const share = (value - before[side]) / (after[side] - before[side]);
    return before[1 - side] + share * (after[1 - side] - before[1 - side]);
  }
}

const UNKNOWN = 65535;

/** Values by frame, as views.py packs them: a row of `width` for each `step` frames. */
class Packed {
  constructor({ first, step, width, range, values }) {
    Object.assign(this, { first, step, width, range });
    this.values = new Uint16Array(bytesOf(values).buffer);
    this.rows = this.values.length / width;
  }

  holds(first, stop) {
    return this.first <= first && stop <= this.first + this.rows * this.step;
  }

  row(frame) {
    const at = Math.floor((frame - this.first) / this.step) * this.width;
    return at < 0 ? [] : Array.from(this.values.subarray(at, at + this.width), (v) => this.#real(v));
  }

  /** Returns the least and the greatest value from one frame up to another, or NaN. */
  extremes(from, to) {
    const start = Math.max(0, Math.floor((from - this.first) / this.step));
    const stop = Math.min(this.rows, Math.ceil((to - this.first) / this.step));
    let [least, most] = [UNKNOWN, -1];
    for (let at = start * this.width; at < stop * this.width; at++) {
      const value = this.values[at];
      if (value < least) least = value;
      if (value > most && value !== UNKNOWN) most = value;
    }
    return [this.#real(least), this.#real(most < 0 ? UNKNOWN : most)];
  }

  #real(value) {
    const [low, high] = this.range;
    return value === UNKNOWN ? NaN : low + ((high - low) * value) / (UNKNOWN - 1);
  }
}

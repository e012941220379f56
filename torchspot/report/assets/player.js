// The player: the frame that is current, and its picture with the actors in it.
//
// A recording may have a `film`, whose `picture(frame)` promises something to draw. A film that can
// `run` keeps the time itself. `places(frame)` promises the x and y of each actor's points, as
// shares of the picture, which without a film has the shape `aspect`.

const ACTOR_COLOURS = ["#3fe0d0", "#ff7ad9", "#ffd23f", "#9fb7ff", "#b5e655", "#ffa45c"];

class Player {
  frame = 0;
  speed = 1;
  isPlaying = false;
  isFlipped = false;
  actor = null; // Whom to point out.
  /** Callbacks: `move()`, `fail(error)`, and if actors can be chosen `pick(actor)`. */
  on = {};
  #shown = null;
  #isLoading = false;
  #run = 0;
  #centres = [];

  constructor() {
    new ResizeObserver(() => this.draw()).observe(byId("stage"));
    byId("picture").onclick = (click) => {
      const actor = this.on.pick && this.#actorAt(click);
      if (actor) this.on.pick(actor);
      else this.toggle();
    };
    byId("picture").onpointermove = (move) => {
      byId("picture").style.cursor = this.on.pick && this.#actorAt(move) ? "pointer" : "";
    };
  }

  open(recording) {
    this.pause();
    this.recording = recording;
    this.#shown = null;
    byId("stage").hidden = !(recording.film || recording.bones);
    byId("flip").hidden = !recording.bones;
    this.draw();
  }

  seek(frame) {
    this.pause();
    this.#moveTo(frame);
  }

  toggle() {
    if (this.isPlaying) this.pause();
    else this.play();
  }

  pause() {
    if (!this.isPlaying) return;
    this.isPlaying = false;
    this.#run++;
    this.recording.film?.halt?.();
    this.#moveTo(this.frame);
  }

  /** Plays up to a frame, and then goes to `rest`. Pictures that come late slow it down. */
  async play(until = this.recording.frames - 1, rest = until) {
    const [run, { film, fps }] = [++this.#run, this.recording];
    let [place, before] = [this.frame >= until ? 0 : this.frame, performance.now()];
    this.isPlaying = true;
    await film?.run?.(place, this.speed);
    while (run === this.#run) {
      if (place > until || film?.hasEnded) return this.seek(rest);
      await this.#moveTo(Math.floor(place));
      const now = await new Promise(requestAnimationFrame);
      const passed = clamp(now - before, 0, 100) / 1000;
      [place, before] = [film?.position?.(this.speed) ?? place + passed * fps * this.speed, now];
    }
  }

  /** Shows the current frame. Of frames that are asked for meanwhile, only the last is loaded. */
  async load() {
    if (this.#isLoading) return;
    const { recording, frame, isPlaying } = this;
    this.#isLoading = true;
    byId("picture").ariaBusy = !isPlaying;
    try {
      const parts = [recording.film?.picture(frame, isPlaying), recording.places?.(frame)];
      const [picture, places] = await Promise.all(parts);
      if (recording === this.recording) this.#shown = { frame, picture, places };
    } catch (error) {
      this.#shown = null;
      this.pause();
      this.on.fail?.(error);
    }
    this.#isLoading = false;
    this.draw();
    const isStale = frame !== this.frame || (isPlaying && !this.isPlaying);
    if (isStale || recording !== this.recording) return this.load();
    byId("picture").ariaBusy = false;
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = byId("stage");
    const pen = cleared(byId("picture"), width, height);
    byId("picture").dataset.frame = this.#shown?.frame ?? "";
    this.#centres = [];
    if (!this.#shown || !width) return;
    const { picture, places } = this.#shown;
    const shape = picture && (picture.videoWidth || picture.width) / (picture.videoHeight || picture.height);
    const aspect = shape || this.recording.aspect || 1;
    const across = Math.min(width, height * aspect);
    const box = [(width - across) / 2, (height - across / aspect) / 2, across, across / aspect];
    pen.imageSmoothingQuality = "high";
    if (picture) pen.drawImage(picture, ...box);
    else if (this.recording.film) {
      Object.assign(pen, { fillStyle: "#9aa6b5", textAlign: "center" });
      pen.fillText("This frame cannot be read.", width / 2, height / 2);
    }
    if (places?.length) this.#drawActors(pen, places, box);
  }

  #moveTo(frame) {
    this.frame = clamp(frame, 0, this.recording.frames - 1);
    this.on.move();
    return this.load();
  }

  #drawActors(pen, places, [left, top, width, height]) {
    const { actors, bones } = this.recording;
    const size = places.length / Math.max(1, actors.length);
    const flipped = bones && this.isFlipped;
    for (let number = 0; number * size < places.length; number++) {
      const points = Array.from({ length: size / 2 }, (_, point) => {
        const [x, y] = places.slice(number * size + 2 * point);
        return [left + x * width, top + (flipped ? 1 - y : y) * height];
      });
      const known = points.filter(([x, y]) => Number.isFinite(x + y));
      if (!known.length) continue;
      const [actor, colour] = [actors[number], ACTOR_COLOURS[number % ACTOR_COLOURS.length]];
      const [x, y] = [0, 1].map((axis) => known.reduce((sum, p) => sum + p[axis], 0) / known.length);
      const radius = bones ? 11 : Math.max(14, width / 22);
      const isChosen = actor === this.actor;
      Object.assign(pen, { strokeStyle: colour, fillStyle: colour, lineCap: "round" });
      pen.globalAlpha = isChosen || !actors.includes(this.actor) ? 1 : 0.7;
      pen.lineWidth = isChosen ? 4 : 2;
      pen.beginPath();
      if (points.length === 1) pen.arc(x, y, radius, 0, 2 * Math.PI);
      for (const ends of bones ?? []) {
        const [from, to] = ends.map((point) => points[point]);
        if (!known.includes(from) || !known.includes(to)) continue;
        pen.moveTo(...from);
        pen.lineTo(...to);
      }
      pen.stroke();
      for (const [px, py] of bones ? known : []) pen.fillRect(px - 2.5, py - 2.5, 5, 5);
      if (actor === undefined) continue;
      const above = Math.min(...known.map((point) => point[1])) - radius - 10;
      Object.assign(pen, { font: "600 13px sans-serif", textAlign: "center", globalAlpha: 1 });
      const side = pen.measureText(actor).width + 12;
      pen.beginPath();
      pen.roundRect(x - side / 2, above - 10, side, 18, 9);
      pen.fill();
      pen.fillStyle = "#000";
      pen.fillText(actor, x, above);
      this.#centres.push({ actor, x, y, reach: Math.max(2 * radius, y - above) });
    }
  }

  #actorAt({ offsetX, offsetY }) {
    const away = ({ x, y }) => Math.hypot(x - offsetX, y - offsetY);
    const near = this.#centres.filter((centre) => away(centre) < centre.reach);
    return near.sort((one, other) => away(one) - away(other))[0]?.actor;
  }
}

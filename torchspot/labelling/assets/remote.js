// Talking to the server, and a recording whose pictures, places and channels come from it in parts.

const GONE =
  "The server does not answer, so nothing can be changed. All changes so far are saved. Run the command again, and open its new address.";
const PICTURES = 12;
const PLACES = 256;
const OPENING_S = 60;

async function asked(path, command) {
  const options = command && { method: "POST", body: JSON.stringify(command), referrerPolicy: "same-origin" };
  const response = await fetch(path, options).catch(() => Promise.reject(new Error(GONE)));
  if (!response.ok) throw new Error(response.status === 403 ? GONE : await response.text());
  return response;
}

const got = async (path, command) => (await asked(path, command)).json();

/** Keeps the `most` blocks of `size` frames that were used last. */
class Blocks {
  #kept = new Map();

  constructor(size, most, load) {
    Object.assign(this, { size, most, load });
  }

  at(frame) {
    const first = frame - (frame % this.size);
    const block = this.#kept.get(first) ?? this.load(first, first + this.size);
    block.catch(() => this.#kept.delete(first));
    this.#kept.delete(first);
    this.#kept.set(first, block);
    if (this.#kept.size > this.most) this.#kept.delete(this.#kept.keys().next().value);
    return block;
  }

  clear() {
    this.#kept.clear();
  }
}

class RemoteFilm {
  #last = {};

  constructor(number, frames) {
    this.frames = frames;
    this.blocks = new Blocks(PICTURES, 120, async (first, stop) => {
      const bytes = await (await asked(`${number}/pictures/${first}/${stop}`)).arrayBuffer();
      const [view, pictures] = [new DataView(bytes), []];
      for (let at = 0; at < bytes.byteLength; at += 4 + pictures.at(-1).size) {
        pictures.push(new Blob([new Uint8Array(bytes, at + 4, view.getUint32(at, true))]));
      }
      return pictures;
    });
  }

  async picture(frame) {
    const last = this.#last;
    if (frame === last.frame) return last.picture;
    const jpeg = (await this.blocks.at(frame))[frame % PICTURES];
    const ahead = frame + (frame < last.frame && frame > last.frame - PICTURES ? -PICTURES : PICTURES);
    if (ahead >= 0 && ahead < this.frames) this.blocks.at(ahead);
    this.#last = { frame, picture: jpeg.size ? await createImageBitmap(jpeg) : null };
    // The player holds on to the last picture until it has this one.
    if (last.picture) setTimeout(() => last.picture.close(), 1000);
    return this.#last.picture;
  }
}

async function remoteRecording(number) {
  const recording = await got(`${number}/recording`);
  const { frames, fps, isVideo } = recording;
  const places = new Blocks(PLACES, 40, async (first, stop) => {
    const stored = await got(`${number}/places/${first}/${stop}`);
    return stored && new Packed(stored);
  });
  let isRefining = false;
  return Object.assign(recording, {
    actors: [],
    opening: OPENING_S * fps,
    film: isVideo ? new RemoteFilm(number, frames) : null,
    places: async (frame) =>
      (recording.bones || recording.actors.length) && (await places.at(frame))?.row(frame),
    forgetPlaces: () => places.clear(),

    /** Fetches the channels around the view, once those at hand are too coarse for it. */
    async refine(timeline) {
      const { first, span, width } = timeline;
      const suits = (trace) => trace.holds(first, first + span) && trace.step <= Math.max(1, span / width);
      if (isRefining || timeline.frames !== frames || (recording.channels[0]?.traces.some(suits) ?? true))
        return;
      isRefining = true;
      const [from, to] = [Math.max(0, Math.floor(first - span / 2)), Math.ceil(first + 1.5 * span)];
      const signals = await got(`${number}/signals/${from}/${to}`).finally(() => (isRefining = false));
      signals.forEach(({ trace }, place) => (recording.channels[place].traces[1] = new Packed(trace)));
      timeline.redraw();
      if (timeline.first !== first || timeline.span !== span) await this.refine(timeline);
    },
  });
}

// Marking, changing and deleting events, and checking stretches.

async function store(event, old) {
  const stored = (await send({ do: "mark", event, old })).event;
  isLabelHeld &&= stored.label === current.label;
  current = { label: stored.label, actor: stored.actor };
  draft = null;
  show();
  selectEvent(stored);
}

/**
 * Stores a new event at once if its label was picked and its actor is plain, and else asks for them.
 * A name that nobody asked for would be typed as commands.
 */
async function create(start, end, label, actor) {
  const isInstant = start === end;
  const suitable = allLabels()
    .filter((one) => one.isInstant === isInstant)
    .map(({ name }) => name);
  const usual = suitable.includes(current.label) ? current.label : suitable.length === 1 ? suitable[0] : "";
  const offered = label ?? usual;
  label ??= isLabelHeld && usual === current.label ? usual : "";
  inPoint = null;
  draft = { label, offered, start, end, actor: actor ?? current.actor, colour: themed("accent") };
  // Players take turns, so the last one's name would usually be wrong.
  if (state.hasPlayers && isInstant && state.actors.length > 1) draft.actor = actor ?? null;
  await complete();
}

async function complete() {
  const lacksActor = state.actors.length > 1 && !state.actors.includes(draft.actor);
  show();
  viewer.select(draft);
  if (!draft.label) Object.assign(byId("name"), { value: draft.offered }).select();
  else if (lacksActor) toast(`Who does it? Press A${byId("stage").hidden ? "" : ", or click them"}.`);
  else await store(draft);
}

/** Changes the selected event, or what is about to become one. */
async function change(parts, bar = chosen()) {
  if (!bar || bar.isFixed || isSame({ ...bar, ...parts }, bar)) return;
  if ((parts.start ?? bar.start) > (parts.end ?? bar.end))
    throw new Error("An event cannot end before it starts.");
  if (bar !== draft && bar !== question?.bar) return store({ ...bar, ...parts }, bar).finally(showStrip);
  Object.assign(bar, parts);
  if (bar === draft) return complete();
  show();
  viewer.select(bar);
}

const setLabel = inTurn(async (label) => {
  [current.label, isLabelHeld] = [label, true];
  await change({ label });
  showStrip();
});

const setActor = inTurn(async (actor) => {
  current.actor = actor;
  await change({ actor });
  showStrip();
});

function nextActor() {
  const { actors } = state;
  if (actors.length > 1)
    setActor(actors[(actors.indexOf(chosen() ? chosen().actor : current.actor) + 1) % actors.length]);
  else if (chosen()) byId("actor").select();
}

/** Gives an action the frame at which its key was pressed, though the film runs on. */
const atFrame = (act) => () => {
  const [number, frame] = [viewer.number, viewer.player.frame];
  return inTurn(() => {
    if (number !== viewer.number) throw new Error("Another recording has opened. Press the key again.");
    return act(frame);
  })();
};

/** It takes no turn, or else the name's first letters would be commands. */
const typeName = () => chosen() && byId("name").select();

const markIn = atFrame((frame) => {
  inPoint = frame;
  viewer.select(null);
});

const markOut = atFrame((frame) => {
  if (inPoint === null || inPoint === frame)
    throw new Error("Press I at the first frame, and then O at the last.");
  return create(Math.min(inPoint, frame), Math.max(inPoint, frame));
});

const markInstant = atFrame((frame) => create(frame, frame));

const moveBound = (side) =>
  atFrame((frame) =>
    change(chosen()?.start === chosen()?.end ? { start: frame, end: frame } : { [side]: frame }),
  );

const remove = inTurn(async () => {
  const bar = chosen();
  if (bar === draft) viewer.select(null);
  else if (bar && !bar.isOpen) await send({ do: "delete", old: bar });
});

const check = (action) =>
  atFrame(async (frame) => {
    const { first, span, frames } = viewer.timeline;
    const inView = [Math.floor(first), Math.min(frames, Math.ceil(first + span)) - 1];
    const stretch = inPoint === null ? inView : [Math.min(inPoint, frame), Math.max(inPoint, frame)];
    inPoint = null;
    await send({ do: action, spans: [stretch] });
    toast(`${stretch.map((one) => viewer.recording.clock.text(one)).join(" to ")} is ${action}ed.`);
    showStrip();
  });

const step = (action) =>
  inTurn(async () => {
    const { place } = await send({ do: action });
    question = (action === "undo" && answered.pop()) || null;
    [isReviewing, inPoint] = [Boolean(question), null];
    viewer.select(null);
    if (question) return present();
    if (place) await viewer.go(...place, place[0] !== viewer.number);
    show();
  });

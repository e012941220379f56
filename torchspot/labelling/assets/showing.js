// What the page knows, and showing it. The table on the server is the truth, so the page holds only
// what is not yet said: an open interval, an event with no name, and changes to the suggestion.

let state = { labels: [], events: [], guesses: [], unchecked: [], actors: [], layers: {}, waiting: 0 };
let current = { label: "", actor: null }; // What the next event is called.
let isLabelHeld = false; // Whether it was picked, and so needs no asking.
let inPoint = null;
let draft = null;
let question = null; // A `recording`, `spans`, and an `event` or null. Its `bar` is the user's version.
let isReviewing = false;
let turn = Promise.resolve();
const refreshes = { begun: 0, shown: 0 };
const answered = []; // For each change made here, the question that it answered, if any.

const isSame = (one, other) => ["label", "start", "end", "actor"].every((key) => one[key] === other?.[key]);
const questionHere = () => (question?.recording === viewer.number ? question : null);
const chosen = () => viewer.timeline.selected;
const isTyping = () => byId("fields").contains(document.activeElement);
const isAsking = () => Boolean(questionHere()) && chosen() === question.bar && inPoint === null;

/** Runs actions one after another, so that keys pressed in haste keep their order. */
function inTurn(act) {
  return (...given) => (turn = turn.then(() => act(...given)).catch(({ message }) => toast(message, true)));
}

async function refresh() {
  const { number, recording } = viewer;
  const mine = ++refreshes.begun;
  const news = await got(`${number}/state?known=${state.version}`);
  if (number !== viewer.number || mine < refreshes.shown) return;
  refreshes.shown = mine;
  if (byId("toast").textContent === GONE) toast("");
  const isFollowing = state.task?.[0].startsWith("Following");
  const isChanged = news.labels || String(news.actors) !== String(recording.actors);
  state = { ...state, ...news };
  recording.actors = state.actors;
  if (isChanged) {
    showProgress(state);
    show();
  }
  if (recording.isVideo && state.hasPlayers && (isFollowing || isChanged)) {
    recording.forgetPlaces();
    viewer.player.load();
  }
  showTask(state, recording.isVideo);
}

async function send(command, settles = null) {
  const result = await got("command", { recording: viewer.number, ...command });
  if (["mark", "delete", "check", "uncheck", "answer", "redo"].includes(command.do)) answered.push(settles);
  if (
    result.event &&
    (result.event.start !== command.event.start || result.event.end !== command.event.end)
  ) {
    toast(`Shortened to frames ${result.event.start} to ${result.event.end}, to meet its neighbour.`);
  }
  await refresh();
  return result;
}

/** The table's labels, and those that only a model knows. */
function allLabels() {
  const labels = new Map(state.labels.map((label) => [label.name, label]));
  for (const { label: name, start, end } of [...state.guesses, questionHere()?.bar].filter(Boolean)) {
    if (!labels.has(name))
      labels.set(name, { name, count: 0, isInstant: start === end, layer: state.layers[name] });
  }
  labelNames.push(...[...labels.keys()].filter((name) => !labelNames.includes(name)));
  return labelNames.map((name) => labels.get(name)).filter(Boolean);
}

function show() {
  const [{ timeline, recording }, labels, asking] = [viewer, allLabels(), questionHere()];
  const isAsked = (guess) =>
    asking?.event &&
    guess.start <= asking.event.end &&
    guess.end >= asking.event.start &&
    guess.actor === asking.event.actor &&
    state.layers[guess.label] === state.layers[asking.event.label] &&
    (guess.start === guess.end) === (asking.event.start === asking.event.end);
  const guesses = state.guesses.filter((guess) => !isAsked(guess));
  const bars = [
    ...guesses.map((guess) => ({ ...guess, isOpen: true, isFixed: true, text: guess.score?.toFixed(2) })),
    ...state.events.map((event) => ({ ...event, text: event.actor })),
    ...(asking?.bar ? [Object.assign(asking.bar, { isOpen: true, text: "?" })] : []),
  ];
  for (const bar of bars) bar.colour = colourOf(bar.label);
  const byLabel = Map.groupBy(bars, (bar) => bar.label);
  const lanes = viewer.lanes(labels, (label, actor) => ({
    label,
    actor,
    colour: colourOf(label.name),
    bars: (byLabel.get(label.name) ?? []).filter(
      (bar) => !actor || bar.actor === actor || !recording.actors.includes(bar.actor),
    ),
  }));
  const place = lanes.findLastIndex((lane) => lane.bars) + 1 || (recording.bones ? 0 : lanes.length);
  lanes.splice(place, 0, { name: "New label", bars: draft ? [draft] : [] });
  timeline.setLanes(lanes);
  timeline.veiled = state.unchecked;
  const was = chosen();
  if (was && was !== draft && was !== asking?.bar) {
    timeline.selected = bars.find((bar) => !bar.isOpen === !was.isOpen && isSame(bar, was)) ?? null;
  }
  byId("known-actors").replaceChildren(...knownActors().map((actor) => new Option(actor)));
  showStrip();
}

const knownActors = () =>
  state.actors.length ? state.actors : [...new Set(state.events.map(({ actor }) => actor).filter(Boolean))];

function promptText() {
  const bar = chosen();
  if (inPoint !== null)
    return `${(isLabelHeld && current.label) || "An interval"} from frame ${inPoint}. Press O at its last frame, or C to check up to there.`;
  if (isAsking()) return bar ? "Is this" : "Is everything in the lit stretch marked?";
  if (bar) return bar === draft ? "Name it" : bar.isOpen ? "Perhaps" : "Marked";
  if (isReviewing && !question)
    return state.task
      ? "Looking for suggestions…"
      : state.seconds?.every(([done, all]) => done >= all)
        ? "Everything is checked."
        : "There is nothing to ask. Mark another event.";
  return "Mark an event: I at its first frame and O at its last, or M for an instant. Or drag in a lane.";
}

function showStrip() {
  const [bar, asking] = [chosen(), isAsking()];
  byId("strip").className = asking ? "asking" : bar ? "" : "idle";
  byId("prompt").textContent = promptText();
  byId("fields").hidden = !bar;
  byId("name").style.setProperty("--colour", bar?.colour ?? "");
  if (!isTyping()) [byId("name").value, byId("actor").value] = [bar?.label ?? "", bar?.actor ?? ""];
  const frames = bar && (bar.start === bar.end ? `frame ${bar.start}` : `frames ${bar.start} to ${bar.end}`);
  byId("bounds").textContent = [frames, bar?.isOpen && bar.score && `confidence ${bar.score.toFixed(2)}`]
    .filter(Boolean)
    .join(", ");
  byId("bounds").hidden = !bar;
  byId("accept").firstChild.textContent = bar ? "Accept" : "Yes";
  byId("accept").hidden = byId("skip").hidden = !asking;
  byId("reject").hidden = !(asking && bar);
  byId("delete").hidden = !bar || bar.isOpen;
  byId("review").hidden =
    asking || (bar === draft && Boolean(draft)) || !(state.labels.length || state.waiting);
  byId("review").firstChild.textContent = question
    ? "Back to the question"
    : state.waiting
      ? counted(state.waiting, "suggestion")
      : "Review";
  viewer.player.on.pick = bar || state.actors.length > 1 ? (actor) => setActor(actor) : null;
  viewer.player.actor = bar?.actor ?? (state.actors.length > 1 ? current.actor : null);
  viewer.player.draw();
  showLabels(allLabels(), bar?.label ?? (isLabelHeld && current.label), setLabel);
  showLit();
}

function showLit() {
  const { timeline, player } = viewer;
  const open = inPoint !== null && [[Math.min(inPoint, player.frame), Math.max(inPoint, player.frame)]];
  timeline.lit = open || (questionHere()?.spans ?? []);
  timeline.redraw();
}

function selectEvent(event) {
  const bars = viewer.timeline.lanes.flatMap((lane) => lane.bars ?? []);
  viewer.select(bars.find((bar) => !bar.isOpen && isSame(bar, event)) ?? null);
}

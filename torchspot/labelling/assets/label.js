// The labelling page's keys and controls.

const POLL_MS = 400;

const viewer = new Viewer(
  {
    load: remoteRecording,
    replay,
    moved: () => inPoint === null || showLit(),
    opened() {
      state = { ...state, version: "", events: [], guesses: [], unchecked: [], actors: [] };
      [inPoint, draft] = [null, null];
      show();
      inTurn(refresh)();
    },
    selected(bar) {
      if (draft && bar !== draft) {
        draft = null;
        show();
      }
      if (bar?.isFixed)
        inTurn(
          () =>
            chosen() && isSame(bar, chosen()) && ask(`${viewer.number}/guess/${bar.start}/${bar.end + 1}`),
        )();
      showStrip();
    },
  },
  data.names,
);
window.viewer = Object.assign(viewer, { settled: () => turn });

viewer.player.on.fail = ({ message }) => toast(message, true);
Object.assign(viewer.timeline.on, {
  viewed: () => viewer.recording.refine(viewer.timeline).catch(({ message }) => toast(message, true)),
  reshape: inTurn((bar, start, end) => change({ start, end }, bar)),
  draw: inTurn(({ label, actor }, start, end) =>
    create(label?.isInstant ? end : start, end, label?.name ?? "", actor),
  ),
});

const ACTIONS = [
  ["mark-in", ["I"], "Begin an interval", markIn],
  ["mark-out", ["O"], "End it", markOut],
  ["mark-instant", ["M"], "Mark an instant", markInstant],
  [null, ["N"], "Type the event's name", typeName],
  [null, ["A"], "Give it the next actor, or type one", inTurn(nextActor)],
  [null, ["S"], "Move its start to this frame", moveBound("start")],
  [null, ["E"], "Move its end to this frame", moveBound("end")],
  [
    null,
    ["Shift+S", "Shift+E"],
    "Go to its start or end",
    (side) => chosen() && viewer.player.seek(chosen()[side ? "end" : "start"]),
  ],
  ["delete", ["Delete", "Backspace"], "Delete it", remove],
  ["review", ["Q"], "Go to a suggestion", review],
  ["accept", ["Y", "Enter"], "Accept it", () => answer("answer", true)],
  ["reject", ["X"], "Reject it: nothing is there", () => answer("answer", false)],
  ["skip", ["K"], "Skip it, and leave it unchecked", () => answer("skip")],
  ["check", ["C"], "Check from I to here, or the view", check("check")],
  [null, ["Shift+C"], "Uncheck it", check("uncheck")],
  ["undo", ["U", "Ctrl+Z"], "Undo", step("undo")],
  ["redo", ["Shift+U", "Ctrl+Shift+Z"], "Redo", step("redo")],
];
for (const [id, keys, text, act] of ACTIONS) {
  viewer.key(keys, text, act, { shown: keys.join("").length > 16 ? keys.slice(0, 1) : keys });
  if (id) byId(id).onclick = () => act();
}
viewer.key(LABEL_KEYS, "Give it a label", (place) => labelNames[place] && setLabel(labelNames[place]), {
  shown: ["1", "…", "0"],
});
viewer.key(
  ["Escape"],
  "Select nothing",
  inTurn(() => {
    [inPoint, isReviewing, isLabelHeld] = [null, false, false];
    viewer.select(null);
  }),
);

function commitFields() {
  const [bar, label, actor] = [chosen(), byId("name").value.trim(), byId("actor").value.trim() || null];
  if (label) inTurn(() => change({ label, actor }, bar))();
}
byId("fields").onsubmit = (submit) => {
  submit.preventDefault();
  commitFields();
  document.activeElement.blur();
};
// A name that was typed is kept when the user clicks elsewhere.
addEventListener(
  "pointerdown",
  ({ target }) => {
    if (!isTyping() || byId("fields").contains(target)) return;
    if (target.closest("#delete")) document.activeElement.blur();
    else byId("fields").requestSubmit();
  },
  { capture: true },
);
byId("fields").addEventListener(
  "focusout",
  ({ relatedTarget }) => byId("fields").contains(relatedTarget) || inTurn(showStrip)(),
);
byId("save").onclick = inTurn(() => send({ do: "save" }));
byId("follow").onclick = inTurn(() => send({ do: "follow" }));
byId("rename").onclick = ({ target }) => inTurn(send)({ do: target.value });
byId("order").value = data.isReview ? "time" : "teaching";
byId("order").onchange = ({ target }) => target.blur();
byId("autoplay").onclick = ({ target }) => target.blur();
document.title = byId("title").textContent = data.title;

const askIfIdle = inTurn(async () => {
  const isIdle = !chosen() && inPoint === null && !viewer.player.isPlaying;
  if (isReviewing && !question && isIdle && state.waiting) await ask();
  showStrip();
});

/** It takes no turn, so that no key waits for it. */
async function poll() {
  try {
    if (viewer.number === null) await viewer.restore();
    await refresh();
    if (isReviewing && !question) await askIfIdle();
  } catch ({ message }) {
    toast(message, true);
  }
  setTimeout(poll, document.hidden ? 5 * POLL_MS : POLL_MS);
}
isReviewing = data.isReview && !location.hash;
poll();

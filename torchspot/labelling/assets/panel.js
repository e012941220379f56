// The side panel, and messages.

const COLOURS = [
  "#2f7ed8",
  "#d9730d",
  "#13936f",
  "#c2438f",
  "#7a5ad6",
  "#a8860b",
  "#0f93a8",
  "#d24a43",
  "#5e8f1f",
  "#8c6246",
];
const LABEL_KEYS = [..."1234567890"];

/** Each label keeps its place, and so its colour and its key, for as long as the page is open. */
const labelNames = [];
const colourOf = (name) => COLOURS[labelNames.indexOf(name) % COLOURS.length] ?? themed("faint");

let toastTimer;

function toast(text, isError = false) {
  clearTimeout(toastTimer);
  Object.assign(byId("toast"), { textContent: text, hidden: !text, className: isError ? "error" : "" });
  if (text !== GONE) toastTimer = setTimeout(() => (byId("toast").hidden = true), isError ? 7000 : 3000);
}

function showLabels(labels, current, choose) {
  const row = ({ name, count }) =>
    html("button", { "aria-pressed": name === current, title: name, onclick: () => choose(name) }, [
      html("kbd", {}, [LABEL_KEYS[labelNames.indexOf(name)] ?? ""]),
      swatch(colourOf(name)),
      html("span", { class: "cut" }, [name]),
      html("small", {}, [count]),
    ]);
  // A button that is replaced between a press and its release would lose the click.
  const shown = JSON.stringify([labels, current]);
  if (byId("labels").dataset.shown === shown) return;
  byId("labels").dataset.shown = shown;
  byId("labels").replaceChildren(...labels.map(row));
  byId("known-labels").replaceChildren(...labels.map(({ name }) => new Option(name)));
}

/** Rounds down, so that 100% means all. */
const percent = (part, whole) => `${Math.floor((100 * part) / whole + 1e-9)}%`;

function showProgress({ seconds, expected, saved, notes, canUndo, canRedo }) {
  const [checked, total] = [0, 1].map((side) => seconds.reduce((sum, own) => sum + own[side], 0));
  byId("checked").textContent = percent(checked, total);
  byId("hours").textContent = `checked: ${Clock.format(checked, 0)} of ${Clock.format(total, 0)}`;
  byId("share").value = checked / total;
  byId("expected").textContent = expected?.toFixed(2) ?? "–";
  seconds.forEach((own, number) => {
    const [option, text] = [byId("recording").options[number], `${data.names[number]} (${percent(...own)})`];
    if (option.textContent !== text) option.textContent = text;
  });
  byId("undo").disabled = !canUndo;
  byId("redo").disabled = !canRedo;
  byId("notes").replaceChildren(...notes.map((note) => html("li", {}, [note])));
  byId("saved").hidden = !saved;
  if (!saved) return;
  byId("saved").firstChild.textContent =
    `Saved ${saved[0]}${saved[1] === null ? "" : `, with an F1 of ${saved[1].toFixed(2)} to expect`}`;
  byId("saved").lastChild.replaceChildren(...saved[2].map((line) => html("p", {}, [line])));
}

function showTask({ task, isSaving, hasPlayers, mayRename, actors, labels }, isVideo) {
  byId("task").textContent = task ? `${task[0]}${task[1] ? ` ${percent(task[1], 1)}` : "…"}` : "All is saved";
  byId("save").disabled = isSaving || !labels.length;
  byId("save").textContent = isSaving ? "Training…" : "Train and save a model";
  byId("follow").hidden = hasPlayers || !isVideo || labels.some((label) => !label.isInstant);
  byId("rename").hidden = !(hasPlayers && mayRename);
  byId("rename").value = actors.includes("near") ? "numbers" : "ends";
  byId("rename").textContent = actors.includes("near") ? "Number the players" : "Name them near and far";
}

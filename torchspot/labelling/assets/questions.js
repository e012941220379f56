// Asking about suggestions, and answering.

async function ask(path) {
  const { number, player } = viewer;
  const inOrder = byId("order").value === "time" && `${number}/following/${player.frame}/${player.frame + 1}`;
  const picked = chosen();
  const found = await got(path ?? (inOrder || "suggestion"));
  if (path && !isSame(picked, chosen())) return;
  question = found && { ...found, bar: found.event && { ...found.event } };
  isReviewing = true;
  if (question) await present(!path);
  else show();
}

async function present(mayPlay = true) {
  const { recording, spans, bar } = question;
  const [first, last] = [spans[0][0], spans.at(-1)[1]];
  inPoint = null;
  if (recording !== viewer.number) {
    if (!(await viewer.go(recording, first))) return;
    await refresh();
  }
  show();
  const span = 2.2 * Math.max(last - first, 2 * viewer.recording.fps);
  if (mayPlay) viewer.timeline.view((first + last - span) / 2, span);
  viewer.select(bar, bar?.start ?? first);
  if (mayPlay && byId("autoplay").checked && !byId("stage").hidden) replay();
}

function replay() {
  if (!isAsking()) return viewer.replay();
  const { spans, bar } = question;
  viewer.playThrough(spans[0][0], spans.at(-1)[1], bar ? (bar.start + bar.end) >> 1 : spans.at(-1)[1]);
}

const review = inTurn(() => (question ? present() : ask()));

/** A key answers only what was on the screen when it was pressed. */
function answer(action, accepts) {
  const seen = isAsking() && question;
  inTurn(async () => {
    if (!seen || seen !== question || (action === "answer" && !accepts && !seen.bar)) return;
    viewer.player.seek(seen.event?.start ?? seen.spans[0][0]);
    await send({ do: action, old: seen.event, event: accepts ? seen.bar : null, spans: seen.spans }, seen);
    question = null;
    viewer.select(null);
    await ask();
  })();
}

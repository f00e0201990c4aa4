
const { judged, idleSeconds } = JSON.parse(byId("state").textContent);
const choices = [...document.querySelectorAll("button[value]")];
const seconds = judged.map(() => 0);
let place = 0; // one past the last patch is the closing screen
let busy = false;
let lastInput = performance.now();
let countedUntil = lastInput;

const onPatch = () => !byId("patch").hidden;

// Time counts up to `idleSeconds` after the last input, however late this runs: a laptop may have slept.
function countTime() {
  const now = performance.now();
  const activeUntil = Math.min(now, lastInput + idleSeconds * 1000);
  if (onPatch()) seconds[place] += Math.max(0, activeUntil - countedUntil) / 1000;
  countedUntil = now;
  const whole = Math.floor(seconds[place] ?? 0);
  const clock = `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`;
  byId("timer").textContent = activeUntil < now ? `${clock} paused` : clock;
  byId("timer").hidden = !onPatch();
}

async function ask(path, body) {
  const reply = await fetch(path, body && { method: "POST", body: JSON.stringify(body) });
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

// One thing at a time, so that a second key press cannot judge a patch that is not on the screen yet.
async function act(action) {
  if (busy) return;
  busy = true;
  try {
    await action();
    byId("problem").hidden = true;
  } catch (error) {
    byId("problem").textContent = `That did not go through (${error.message}). Is the review command still running?`;
    byId("problem").hidden = false;
  }
  busy = false;
}

function showEnding(title, text) {
  byId("ending-title").textContent = title;
  byId("ending-text").textContent = text;
  [byId("patch").hidden, byId("ending").hidden] = [true, false];
}

async function show(next) {
  const patch = next < judged.length ? await ask(`patches/${next}`) : null;
  countTime();
  place = next;
  const done = judged.filter(Boolean).length;
  byId("progress").textContent = patch ? `Patch ${place + 1} of ${judged.length} · ${done} reviewed` : "";
  byId("back").disabled = place === 0;
  byId("comment").value = patch?.judgement?.comment ?? "";
  for (const control of [...choices, byId("skip"), byId("comment")]) control.disabled = !patch;
  for (const choice of choices) choice.ariaPressed = choice.value === patch?.judgement?.decision;
  if (!patch) return showEnding(`${done} of ${judged.length} reviewed`, "Finish to update the results, or go back.");
  seconds[place] = Math.max(seconds[place], (patch.judgement?.minutes ?? 0) * 60);
  for (const part of ["title", "labels", "suspicions", "statement"]) byId(part).textContent = patch[part];
  byId("suspicions").hidden = !patch.suspicions;
  showDiff(byId("diff"), patch.diff, "The patch is empty.");
  [byId("patch").hidden, byId("ending").hidden] = [false, true];
  byId("scroller").scrollTop = byId("statement").parentElement.scrollTop = 0;
  byId("scroller").focus();
}

function showUnjudged(from) {
  const next = judged.indexOf(false, from);
  return show(next < 0 ? judged.length : next);
}

async function judge(decision) {
  countTime();
  const minutes = Math.round((seconds[place] / 60) * 100) / 100;
  await ask(`patches/${place}`, { decision, minutes, comment: byId("comment").value });
  judged[place] = true;
  await showUnjudged(place + 1);
}

async function finish() {
  await ask("finish", {});
  showEnding("Saved", "The updated results are in your terminal. You can close this page.");
  for (const id of ["actions", "finish", "progress"]) byId(id).hidden = true;
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || byId("actions").hidden) return;
  if (event.target === byId("comment")) {
    if (event.key === "Enter" || event.key === "Escape") byId("scroller").focus();
    return;
  }
  const key = event.key.toLowerCase();
  if (key === "j" || key === "k") byId("scroller").scrollBy(0, key === "j" ? 120 : -120);
  if (key === "n") {
    event.preventDefault();
    byId("comment").focus();
  }
  if (!event.repeat) [...document.querySelectorAll("[data-key]")].find((button) => button.dataset.key === key)?.click();
}

for (const kind of ["keydown", "pointermove", "pointerdown", "wheel"]) {
  addEventListener(kind, () => {
    countTime();
    lastInput = performance.now();
  }, { capture: true, passive: true });
}
addEventListener("keydown", onKey);
for (const choice of choices) choice.addEventListener("click", () => act(() => judge(choice.value)));
byId("back").addEventListener("click", () => act(() => show(place - 1)));
byId("skip").addEventListener("click", () => act(() => show(place + 1)));
byId("finish").addEventListener("click", () => act(finish));
setInterval(countTime, 500);
act(() => showUnjudged(0));

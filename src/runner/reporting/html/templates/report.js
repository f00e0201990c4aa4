
const grid = byId("grid");
const dialog = byId("trial");
let opened = null;

async function unpack(row) {
  const bytes = Uint8Array.from(atob(row.dataset.packed), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function fill(id, ...content) {
  byId(id).replaceChildren(...content);
  byId(id).parentElement.hidden = !content.some(Boolean);
}

async function openTrial(mark) {
  opened = mark;
  const row = mark.closest("tr");
  const task = await unpack(row);
  if (opened !== mark) return;
  const trial = task.trials[[...row.querySelectorAll("button")].indexOf(mark)];
  const run = grid.tHead.rows[0].cells[mark.closest("td").cellIndex].textContent;
  byId("trial-title").textContent = row.querySelector(".title").textContent;
  byId("trial-verdict").replaceChildren(element("span", `tag ${trial.outcome}`, trial.verdict));
  byId("trial-facts").textContent = [run, `repeat ${mark.value}`, ...trial.facts].join(" · ");
  for (const part of ["statement", "flags"]) fill(part, task[part]);
  for (const part of ["failing", "detail", "comment", "log"]) fill(part, trial[part]);
  fill("steps", ...trial.steps.flatMap((step) => [
    element("p", "small soft", [step.role, step.name].filter(Boolean).join(" · ")),
    element("pre", "", step.text),
  ]));
  showDiff(byId("attempt"), trial.diff, "No patch.");
  showDiff(byId("fix"), task.fix, "This task has no merged fix on record.");
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
}

function step(by) {
  const marks = [...grid.querySelectorAll("tr:not([hidden]) button")];
  const mark = marks[marks.indexOf(opened) + by];
  if (mark) openTrial(mark);
}

function filter() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const pattern = byId("pattern").value;
  const rows = [...grid.tBodies[0].rows];
  for (const row of rows) {
    const text = row.cells[0].textContent.toLowerCase();
    row.hidden = !words.every((word) => text.includes(word)) || (pattern !== "" && row.dataset.pattern !== pattern);
  }
  byId("no-match").hidden = rows.some((row) => !row.hidden);
}

grid.addEventListener("click", (event) => event.target.matches("button") && openTrial(event.target));
byId("search").addEventListener("input", filter);
byId("pattern").addEventListener("change", filter);
byId("previous").addEventListener("click", () => step(-1));
byId("next").addEventListener("click", () => step(1));
byId("close").addEventListener("click", () => dialog.close());
dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
dialog.addEventListener("keydown", (event) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (by) step(by);
});

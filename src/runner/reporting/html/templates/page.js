"use strict";

const byId = (id) => document.getElementById(id);

// The only way that text enters a page: as text.
function element(tag, className, text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

function showDiff(target, diff, whenEmpty) {
  const lines = diff.text ? diff.text.replace(/\n$/, "").split("\n") : [];
  const shown = document.createDocumentFragment();
  if (diff.cut) {
    const whole = diff.path ? ` All of it is in ${diff.path}, in the run's folder.` : "";
    shown.append(element("p", "notice", `This diff is too long to show in full.${whole}`));
  }
  let number = null;
  let named = false;
  for (let place = 0; place < lines.length; place++) {
    const line = lines[place];
    const hunk = /^@@ -\S+ \+(\d+)/.exec(line);
    if (line.startsWith("diff --git ")) {
      shown.append(element("div", "file", line.slice(11).replace(/^a\/(.*) b\/\1$/, "$1")));
      [number, named] = [null, true];
    } else if (line.startsWith("--- ") && lines[place + 1]?.startsWith("+++ ") && lines[place + 2]?.startsWith("@@")) {
      const name = lines[++place].startsWith("+++ /dev/null") ? line : lines[place];
      if (!named) shown.append(element("div", "file", name.slice(4).replace(/^[ab]\//, "")));
    } else if (hunk) {
      shown.append(element("div", "hunk", line));
      [number, named] = [Number(hunk[1]), false];
    } else if (!(named && line.startsWith("index "))) {
      const row = element("div", { "+": "added", "-": "removed" }[line[0]] ?? "", line);
      if (number !== null && !/^[-\\]/.test(line)) row.dataset.line = number++;
      shown.append(row);
    }
  }
  if (!lines.length) shown.append(element("p", "", whenEmpty));
  target.replaceChildren(shown);
}

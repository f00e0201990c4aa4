// Writes results, one JSON line each. Tests may replace `fs` or `JSON`, so what is needed is taken at the start.
"use strict";
const { openSync, writeSync } = require("fs");
const path = require("path");

const { stringify } = JSON;
const { OWNBENCH_WORK: work, OWNBENCH_REPORTS: reports, OWNBENCH_LIVE: pipe } = process.env;
const report = openSync(path.join(reports, `${process.pid}.jsonl`), "a");
const live = pipe && openSync(pipe, "w");
const STATUSES = { passed: "passed", failed: "failed" };
const line = (...parts) => `[${parts.map((part) => stringify(part)).join(",")}]\n`;
const seen = new Map();

function write(test, status, file, problem) {
  const text = status === "failed" && problem ? String(problem.message || problem) : "";
  const message = text
    .replace(/\x1b\[[\d;]*m/g, "")
    .replace(/\n\s+at .*/g, "")
    .trim()
    .slice(0, 2000);
  if (live && status !== "passed") writeSync(live, line(test, status, file, ""));
  writeSync(report, line(test, status, file, message));
}

// Claims an id, and returns the function that records its result. Tests that share a title are told apart by order.
exports.announce = (absolute, titles) => {
  const file = path.relative(work, absolute);
  const title = `${file}::${titles.filter(Boolean).join(" > ").split(work).join("")}`;
  seen.set(title, (seen.get(title) || 0) + 1);
  const test = seen.get(title) > 1 ? `${title} (${seen.get(title)})` : title;
  return (status, problem) => write(test, status, file, problem);
};

exports.failRun = (problem) => write("(outside any test)", "failed", "", problem);

exports.failFile = (absolute, problem) => {
  const file = path.relative(work, absolute);
  write(file, "failed", file, problem);
};

// Results in the form that jest and vitest give them. `problem` is the file's own, as when it does not load.
exports.recordFile = (absolute, tests, problem) => {
  if (problem) exports.failFile(absolute, problem);
  for (const { ancestorTitles, title, status, failureMessages } of tests)
    exports.announce(absolute, [...ancestorTitles, title])(STATUSES[status] || "skipped", (failureMessages || [])[0]);
};

// Writes results, one JSON line each. Tests may replace `fs` or `JSON`, so what is needed is taken at the start.
"use strict";
const { openSync, writeSync } = require("fs");
const path = require("path");

const { stringify } = JSON;
const { OWNBENCH_WORK: work, OWNBENCH_REPORTS: reports } = process.env;
const report = openSync(path.join(reports, `${process.pid}.jsonl`), "a");
const seen = new Map();

function write(test, status, file, problem) {
  const text = status === "failed" && problem ? String(problem.message || problem) : "";
  const message = text
    .replace(/\x1b\[[\d;]*m/g, "")
    .replace(/\n\s+at .*/g, "")
    .trim()
    .slice(0, 2000);
  writeSync(report, `[${[test, status, file, message].map((part) => stringify(part)).join(",")}]\n`);
}

// Claims an id, and returns the function that records its result. Tests that share a title are told apart by order.
exports.announce = (absolute, titles) => {
  const file = path.relative(work, absolute);
  const title = `${file}::${titles.filter(Boolean).join(" > ").split(work).join("")}`;
  seen.set(title, (seen.get(title) || 0) + 1);
  const test = seen.get(title) > 1 ? `${title} (${seen.get(title)})` : title;
  return (status, problem) => write(test, status, file, problem);
};

exports.failFile = (absolute, problem) => {
  const file = path.relative(work, absolute);
  write(file, "failed", file, problem);
};

// A reporter for node:test, which is given one file at a time.
"use strict";
const { writeFileSync } = require("fs");
const path = require("path");
const { announce, failFile } = require("./record.cjs");

const { canary, files, finished } = require("./batch.json");

module.exports = async function* report(events) {
  const titles = [];
  for await (const { type, data } of events) {
    if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
    if (type === "test:stdout" || type === "test:stderr") yield data.message;
    if (type !== "test:pass" && type !== "test:fail") continue;
    const { error, type: kind } = data.details || {};
    let status = type === "test:pass" ? "passed" : "failed";
    if (data.skip || data.todo) status = "skipped";
    if (status === "failed" && !(canary && data.name.includes(canary)))
      yield `FAILED ${data.name}: ${error && error.message}\n`;
    if (path.resolve(data.name) === files[0]) {
      if (status === "failed") failFile(files[0], error);
    } else if (kind !== "suite" || (status === "failed" && error && error.failureType === "hookFailed")) {
      announce(files[0], [...titles.slice(0, data.nesting), data.name])(status, error);
    }
  }
  writeFileSync(finished, "");
};

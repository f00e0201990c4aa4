// Required before a file of tape tests. TAP shows neither nesting nor what follows a throw, so this listens to the
// tests themselves: each is one result, whatever its assertions say or number.
"use strict";
const { writeFileSync } = require("fs");
const { createRequire } = require("module");
const { announce } = require("./record.cjs");

const { canary, files, finished } = require("./batch.json");
const tape = createRequire(files[0])("tape");
const { Test } = tape;
const { emit, run } = Test.prototype;
const states = new Map();
let running = 0;
let exiting = false;

function stateOf(test, parents = []) {
  if (!states.has(test)) states.set(test, { titles: [...parents, test.name], checks: 0, skips: 0 });
  return states.get(test);
}

Test.prototype.run = function () {
  const body = this._cb;
  const state = stateOf(this);
  state.record = announce(files[0], state.titles);
  running += 1;
  if (body)
    this._cb = function (test) {
      try {
        return body.call(this, test);
      } catch (error) {
        test.fail(String(error));
        if (!test.calledEnd) test.end();
      }
    };
  return run.call(this);
};

Test.prototype.emit = function (event, value) {
  const state = stateOf(this);
  if (event === "test") stateOf(value, state.titles);
  if (event === "result" && typeof value === "object" && state.record) {
    state[value.skip ? "skips" : "checks"] += 1;
    if (!value.ok && !value.todo) state.record("failed", value.name);
  }
  if (event === "end" && state.record && !state.ended && !exiting) {
    state.ended = true;
    running -= 1;
    state.record(this._skip || (state.skips && !state.checks) ? "skipped" : "passed");
  }
  return emit.apply(this, arguments);
};

// A harness of its own can still be given tests when the file's have ended and nothing else is left to do.
process.once("beforeExit", () => {
  if (running) return;
  if (!canary) return writeFileSync(finished, "");
  const harness = tape.createHarness();
  harness.createStream().resume();
  for (const check of ["equal", "deepEqual"])
    harness(canary, (test) => {
      test[check](1, 2);
      test.end();
    });
  harness.onFinish(() => writeFileSync(finished, ""));
});
process.on("exit", () => (exiting = true));

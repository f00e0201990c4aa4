// For each test runner: its command line, the failing test that is added to its files, and how it reports.
"use strict";
const fs = require("fs");
const { createRequire } = require("module");
const path = require("path");
const { recordFile } = require("./record.cjs");

const here = (name) => path.join(__dirname, name);

// As one number that can be compared: version 1.1 gives 1.01.
function version(batch, name) {
  const manifest = createRequire(path.join(batch.folder, "package.json"))(`${name}/package.json`);
  const [major, minor] = manifest.version.split(".").map(Number);
  return major + minor / 100;
}

// vitest writes it from its main process, in which no test runs.
function readReport({ finished }) {
  for (const { name, status, message, assertionResults } of JSON.parse(fs.readFileSync(finished, "utf8")).testResults) {
    const failsByItself = status === "failed" && !assertionResults.some((test) => test.status === "failed");
    recordFile(name, assertionResults, failsByItself && (message || "A hook failed."));
  }
}

const expectations = (test, expect, canary) =>
  ["toBe", "toEqual", "toStrictEqual"]
    .map((matcher) => `${test}("${canary}", () => { ${expect}(1).${matcher}(2) });`)
    .join(" ");

exports.jest = {
  command: (batch) => [
    ...batch.program,
    ...batch.options,
    ...["--runInBand", "--forceExit", "--bail=0", "--coverage=false", "--watchman=false", "--passWithNoTests"],
    ...["--reporters=default", `--reporters=${here("jest.cjs")}`, "--runTestsByPath", ...batch.files],
  ],
  canary: (canary) => `if (typeof test === "function") { ${expectations("test", "expect", canary)} }`,
};

exports.vitest = {
  readReport,
  command(batch) {
    const installed = version(batch, "vitest");
    return [
      ...batch.program,
      ...(batch.options.includes("typecheck") ? ["typecheck", "--run"] : ["run"]),
      ...batch.files,
      ...batch.options.filter((option) => option !== "typecheck"),
      ...["--allowOnly", "--passWithNoTests", "--reporter=json", `--outputFile=${batch.finished}`],
      ...(installed >= 0.31 ? ["--bail=0", `--reporter=${here("vitest.mjs")}`] : []),
      ...(installed >= 1.01 ? ["--no-file-parallelism", "--coverage.enabled=false"] : []),
    ];
  },
  variables: { VITEST_MIN_THREADS: "1", VITEST_MAX_THREADS: "1" },
  canary: (canary) =>
    `import { test as ${canary}Test, expect as ${canary}Expect } from "vitest"; ` +
    expectations(`${canary}Test`, `${canary}Expect`, canary),
};

exports.mocha = {
  command: (batch) => [
    ...batch.program,
    ...batch.options,
    ...["--require", here("mocha.cjs"), "--reporter", here("mocha.cjs"), "--exit"],
    ...(version(batch, "mocha") >= 8 ? ["--no-parallel"] : []),
    ...batch.patterns,
  ],
};

exports.node = {
  oneFileAtATime: true,
  command: (batch) => [
    ...batch.program,
    ...batch.options,
    ...["--test", `--test-reporter=${here("node.cjs")}`, ...batch.files],
  ],
  canary: (canary) =>
    `Promise.all([import("node:test"), import("node:assert")]).then(([{ test }, { default: assert }]) => { ` +
    `for (const check of [assert.equal, assert.strictEqual, assert.deepStrictEqual, assert.strict.equal]) ` +
    `test("${canary}", () => { Reflect.apply(check, assert, [1, 2]) }) });`,
};

exports.tape = {
  oneFileAtATime: true,
  command: (batch) => [...batch.program, "-r", here("tape.cjs"), ...batch.options, ...batch.files],
};

exports.tap = {
  oneFileAtATime: true,
  printsTap: true,
  command: (batch) =>
    /\.[cm]?js$/.test(batch.files[0])
      ? ["node", ...batch.files]
      : [...batch.program, ...batch.options, "-Rtap", ...batch.files],
  canary: (canary) =>
    `import("tap").then(({ default: tap }) => tap.count < (tap._planEnd ?? -1) || tap.test("${canary}", async (t) => t.equal(1, 2)));`,
};

exports.ava = {
  oneFileAtATime: true,
  printsTap: true,
  command: (batch) => [...batch.program, ...batch.options, "--tap", "--no-fail-fast", ...batch.files],
  canary: (canary) => `if (typeof test === "function") test("${canary}", (t) => { t.is(1, 2) });`,
};

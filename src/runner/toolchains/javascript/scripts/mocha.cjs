// Both a module that mocha requires and its reporter. It leaves out the files that are not wanted, and carries on
// past a file that does not load.
"use strict";
const assert = require("assert");
const { writeFileSync } = require("fs");
const { createRequire } = require("module");
const path = require("path");
const { announce, failFile } = require("./record.cjs");

const { canary, others, finished } = require("./batch.json");
const requireHere = createRequire(path.resolve("package.json"));
const Mocha = requireHere("mocha");
const unwanted = new Set(others);

function* wantedFiles(mocha) {
  const files = mocha.files.filter((file) => !unwanted.has(path.resolve(file)));
  for (const file of files) {
    mocha.files = [file];
    yield path.resolve(file);
  }
  mocha.files = files;
}

function notLoaded(file, error) {
  console.log(error);
  failFile(file, error);
}

const { loadFiles, loadFilesAsync } = Mocha.prototype;
Mocha.prototype.loadFiles = function (done) {
  for (const file of wantedFiles(this)) {
    try {
      loadFiles.call(this);
    } catch (error) {
      notLoaded(file, error);
    }
  }
  if (done) done();
};
Mocha.prototype.loadFilesAsync = async function (...options) {
  for (const file of wantedFiles(this))
    await loadFilesAsync.apply(this, options).catch((error) => notLoaded(file, error));
};

async function library(name) {
  const loaded = await import(requireHere.resolve(name));
  return loaded.default || loaded;
}

function plant(root) {
  const suite = Mocha.Suite.create(root, canary);
  for (const body of [
    () => assert.equal(1, 2),
    () => assert.strictEqual(1, 2),
    () => assert.deepStrictEqual([1], [2]),
    async () => (await library("chai")).expect(1).to.equal(2),
    async () => (await library("chai")).assert.equal(1, 2),
    async () => (await library("should"))(1).equal(2),
  ])
    suite.addTest(new Mocha.Test("must fail", body));
}

const titles = (item) => (item.parent ? [...titles(item.parent), item.title] : []);
const fileOf = (item) => item.file || (item.parent ? fileOf(item.parent) : __filename);

module.exports = function Reporter(runner) {
  const recorders = new Map();
  const claim = (test) => recorders.set(test, announce(fileOf(test), titles(test)));
  const record = (status) => (test, error) => {
    // A retry is a copy that takes the place of the test.
    const original = (test.retriedTest && test.retriedTest()) || test;
    if (!recorders.has(original)) claim(original);
    recorders.get(original)(status, error);
    if (status === "failed" && !(canary && titles(test).includes(canary)))
      console.log(`FAILED ${titles(test).join(" > ")}\n`, error);
  };
  const neverBail = (suite) => suite.bail(false).suites.forEach(neverBail);
  neverBail(runner.suite);
  if (canary) plant(runner.suite);
  runner.suite.eachTest(claim); // before any runs, so that one that never does leaves its id unused
  runner.on("pass", record("passed")).on("fail", record("failed")).on("pending", record("skipped"));
  runner.on("end", () => writeFileSync(finished, ""));
};

// A reporter for jest, which writes each file's results as soon as it has them.
"use strict";
const { writeFileSync } = require("fs");
const { recordFile } = require("./record.cjs");

const { finished } = require("./batch.json");

module.exports = class Reporter {
  // In jest's own workers, a test that parses the command line finds no arguments. Ours run in this process.
  onRunStart() {
    process.argv.splice(2);
  }

  onTestResult(_, { testFilePath, testResults, testExecError, failureMessage }) {
    recordFile(testFilePath, testResults, testExecError && (failureMessage || testExecError));
  }

  onRunComplete() {
    writeFileSync(finished, "");
  }

  getLastError() {}
};

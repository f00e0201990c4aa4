// Starts a test runner for each batch in plan.json: a command, and the test files to give it.
"use strict";
const { spawnSync } = require("child_process");
const fs = require("fs");
const path = require("path");
const { failFile } = require("./record.cjs");
const runners = require("./runners.cjs");

const { canary, batches } = require("./plan.json");
const { OWNBENCH_WORK: work, OWNBENCH_REPORTS: reports } = process.env;
const finished = path.join(__dirname, "finished"); // a runner writes this as its last act
const DECLARES_TESTS = /^[ \t]*(await )?(\w+\.)?(test|it|describe|suite)(\.\w+)*\s*[(`]/m;
const inWork = (file) => path.join(work, file);
let started = 0;

// The planted test goes at the end of a real file, where it shares the modules that the file has loaded.
function withCanary(runner, files, action) {
  const candidates = runner.canary && canary ? files.filter((file) => fs.existsSync(file) && !/-d\.\w+$/.test(file)) : [];
  const originals = candidates
    .map((file) => [file, fs.readFileSync(file)])
    .filter(([, text]) => DECLARES_TESTS.test(text));
  for (const [file] of originals) fs.appendFileSync(file, `\n// @ts-ignore\n;${runner.canary(canary)}\n`);
  try {
    return action();
  } finally {
    for (const [file, content] of originals) fs.writeFileSync(file, content);
  }
}

function tapFile(file) {
  const report = path.join(reports, String(++started), `${path.relative(work, file)}.tap`);
  fs.mkdirSync(path.dirname(report), { recursive: true });
  return fs.openSync(report, "w");
}

function start(runner, batch) {
  if (fs.existsSync(finished)) fs.unlinkSync(finished);
  fs.writeFileSync(path.join(__dirname, "batch.json"), JSON.stringify(batch));
  const [program, ...words] = runner.command(batch);
  const PATH = `${batch.folder}/node_modules/.bin:${process.env.PATH}`;
  const env = { ...process.env, ...runner.variables, ...batch.variables, PATH };
  const stdio = ["ignore", runner.printsTap ? tapFile(batch.files[0]) : 1, 2];
  const { status, error } = withCanary(runner, batch.files, () =>
    spawnSync(program, words, { cwd: batch.folder, env, stdio }),
  );
  if (error) throw error;
  if (status !== 0) process.exitCode = 1;
  if (runner.printsTap) return;
  if (fs.existsSync(finished)) {
    if (runner.readReport) runner.readReport(batch);
    return;
  }
  process.exitCode = 1;
  // One file that brings the runner down must not hide the others.
  if (batch.files.length > 1) for (const file of batch.files) start(runner, alone(batch, file));
  else failFile(batch.files[0], `${batch.runner} ended with status ${status} before its tests did`);
}

const alone = (batch, file) => ({
  ...batch,
  files: [file],
  others: [...batch.others, ...batch.files.filter((other) => other !== file)],
});

function filesUnder(folder) {
  if (!fs.existsSync(folder) || !fs.statSync(folder).isDirectory()) return [];
  return fs
    .readdirSync(folder)
    .flatMap((name) =>
      name === "node_modules" ? [] : [path.join(folder, name), ...filesUnder(path.join(folder, name))],
    );
}

// Where a script runs compiled tests, a file's counterpart is the one whose path ends most like its own.
function compiledFiles(batch) {
  const outputs = batch.patterns.flatMap((pattern) =>
    filesUnder(path.resolve(batch.folder, pattern.replace(/[^/]*[*?{].*/, ""))),
  );
  const stem = (file) => file.replace(/\.\w+$/, "");
  return batch.files.map((file) => {
    const endings = stem(file)
      .split("/")
      .map((_, at, parts) => `/${parts.slice(at).join("/")}`);
    const matches = endings.flatMap((ending) =>
      outputs.filter((output) => /\.[cm]?js$/.test(output) && stem(output).endsWith(ending)),
    );
    return matches[0] || file;
  });
}

for (const listed of batches) {
  const runner = runners[listed.runner];
  const batch = {
    ...listed,
    canary,
    finished,
    folder: inWork(listed.folder),
    files: listed.files.map(inWork),
    others: listed.others.map(inWork),
  };
  if (batch.compiled) batch.files = compiledFiles(batch);
  if (runner.oneFileAtATime) for (const file of batch.files) start(runner, alone(batch, file));
  else start(runner, batch);
}

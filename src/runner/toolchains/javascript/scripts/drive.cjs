// Starts the test runners that job.json lists.
"use strict";
const { spawnSync } = require("child_process");
const fs = require("fs");
const path = require("path");
const { failFile } = require("./record.cjs");
const runners = require("./runners.cjs");

const { canary, runs } = require("./job.json");
const { OWNBENCH_WORK: work, OWNBENCH_REPORTS: reports } = process.env;
const finished = path.join(__dirname, "finished"); // a runner writes this as its last act
const DECLARES_TESTS = /^[ \t]*(await )?(\w+\.)?(test|it|describe|suite)(\.\w+)*\s*[(`]/m;
const inWork = (file) => path.join(work, file);
let started = 0;

// The planted test goes at the end of a real file, where it shares the modules that the file has loaded.
function withCanary(runner, files, action) {
  const candidates = runner.canary ? files.filter((file) => fs.existsSync(file) && !/-d\.\w+$/.test(file)) : [];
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

function start(runner, run) {
  if (fs.existsSync(finished)) fs.unlinkSync(finished);
  fs.writeFileSync(path.join(__dirname, "run.json"), JSON.stringify(run));
  const [program, ...words] = runner.command(run);
  const PATH = `${run.folder}/node_modules/.bin:${process.env.PATH}`;
  const env = { ...process.env, ...runner.variables, ...run.variables, PATH };
  const stdio = ["ignore", runner.printsTap ? tapFile(run.files[0]) : 1, 2];
  const { status, error } = withCanary(runner, run.files, () =>
    spawnSync(program, words, { cwd: run.folder, env, stdio }),
  );
  if (error) throw error;
  if (status !== 0) process.exitCode = 1;
  if (runner.printsTap) return;
  if (fs.existsSync(finished)) return runner.readReport && runner.readReport(run);
  process.exitCode = 1;
  // One file that brings the runner down must not hide the others.
  if (run.files.length > 1) for (const file of run.files) start(runner, alone(run, file));
  else failFile(run.files[0], `${run.runner} ended with status ${status} before its tests did`);
}

const alone = (run, file) => ({
  ...run,
  files: [file],
  others: [...run.others, ...run.files.filter((other) => other !== file)],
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
function compiledFiles(run) {
  const outputs = run.patterns.flatMap((pattern) =>
    filesUnder(path.resolve(run.folder, pattern.replace(/[^/]*[*?{].*/, ""))),
  );
  const stem = (file) => file.replace(/\.\w+$/, "");
  return run.files.map((file) => {
    const endings = stem(file)
      .split("/")
      .map((_, at, parts) => `/${parts.slice(at).join("/")}`);
    const matches = endings.flatMap((ending) =>
      outputs.filter((output) => /\.[cm]?js$/.test(output) && stem(output).endsWith(ending)),
    );
    return matches[0] || file;
  });
}

for (const listed of runs) {
  const runner = runners[listed.runner];
  const run = {
    ...listed,
    canary,
    finished,
    folder: inWork(listed.folder),
    files: listed.files.map(inWork),
    others: listed.others.map(inWork),
  };
  if (run.compiled) run.files = compiledFiles(run);
  if (runner.oneFileAtATime) for (const file of run.files) start(runner, alone(run, file));
  else start(runner, run);
}

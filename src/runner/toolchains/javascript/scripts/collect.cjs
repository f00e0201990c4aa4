// Moves what was installed into the layer, with no copy of the project in it that could hold a fix.
"use strict";
const { execFileSync } = require("child_process");
const fs = require("fs");
const path = require("path");
const { local, versions } = require("./packages.json");

const { OWNBENCH_WORK: work, OWNBENCH_ENV: layer, OWNBENCH_SCRATCH: scratch, DATE: date } = process.env;
const installed = path.join(layer, "tree");
const isLocked = fs.existsSync(path.join(scratch, "locked")); // a lock names only releases made before it
// These hold addresses of indexes, with any credentials in them, or output made from the source.
const LEFT_OUT = [".package-lock.json", ".modules.yaml", ".yarn-integrity", ".cache", ".vite"];
const versionsFound = new Set();

const run = (program, ...words) => execFileSync(program, words, { cwd: scratch, encoding: "utf8" }).trim();
const within = (folder, file) => `${file}/`.startsWith(`${folder}/`);

function readManifest(folder) {
  try {
    return JSON.parse(fs.readFileSync(path.join(folder, "package.json"), "utf8"));
  } catch {
    return {};
  }
}

function linkToProject(place, target) {
  run("rm", "-rf", place);
  fs.symlinkSync(target, place);
}

// A dependency may need a release of the project itself. It gets the newest that is older than every task.
function replaceWithEarlierRelease(place, { name, version }, folder) {
  const limit = date ? [`${name}@<=${version}`, `--before=${date}T00:00:00+14:00`] : [`${name}@<${versions[name]}`];
  try {
    const archive = run("npm", "pack", "--silent", ...limit)
      .split("\n")
      .pop();
    for (const entry of fs.readdirSync(place)) if (entry !== "node_modules") run("rm", "-rf", path.join(place, entry));
    run("tar", "-xzof", archive, "-C", place, "--strip-components=1");
  } catch {
    linkToProject(place, path.join(work, folder));
  }
}

function visit(place) {
  if (fs.lstatSync(place).isSymbolicLink()) {
    const target = path.resolve(path.dirname(place), fs.readlinkSync(place));
    const inProject = path.relative(within(installed, target) ? installed : work, target);
    if (!inProject.startsWith("..") && !inProject.split("/").includes("node_modules"))
      linkToProject(place, path.join(work, inProject));
    return;
  }
  const manifest = readManifest(place);
  const namesake = local.find(({ name }) => name && name === manifest.name);
  if ("ownbenchFolder" in manifest) return linkToProject(place, path.join(work, manifest.ownbenchFolder));
  if (namesake && !isLocked) replaceWithEarlierRelease(place, manifest, namesake.folder);
  if (fs.lstatSync(place).isSymbolicLink()) return;
  if (manifest.name) versionsFound.add(`${manifest.name}@${namesake ? readManifest(place).version : manifest.version}`);
  visitAll(path.join(place, "node_modules"));
}

function visitAll(folder) {
  if (!fs.existsSync(folder)) return;
  for (const name of fs.readdirSync(folder)) {
    const place = path.join(folder, name);
    if (name.startsWith("@") || name === ".pnpm" || name === "node_modules") visitAll(place);
    else if (!name.startsWith(".")) visit(place);
  }
}

const found = run("find", work, "-name", "node_modules", "-type", "d", "-prune").split("\n").filter(Boolean);
const folders = found.map((modules) => path.relative(work, path.dirname(modules))).sort();
for (const folder of folders) {
  const modules = path.join(work, folder, "node_modules");
  run("rm", "-rf", ...LEFT_OUT.map((name) => path.join(modules, name)));
  fs.mkdirSync(path.join(installed, folder), { recursive: true });
  run("mv", modules, path.join(installed, folder));
}
for (const folder of folders) visitAll(path.join(installed, folder, "node_modules"));
visitAll(path.join(layer, "extra", "node_modules"));
fs.writeFileSync(path.join(layer, "folders.json"), JSON.stringify({ work, folders, local }));
fs.appendFileSync(
  path.join(layer, "lock"),
  [`Node.js ${process.version}`, ...[...versionsFound].sort(), ""].join("\n"),
);

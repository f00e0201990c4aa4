// Gives each package a writable node_modules whose entries lead into the read-only layer, or to its neighbours.
"use strict";
const fs = require("fs");
const path = require("path");

const { OWNBENCH_WORK: work, OWNBENCH_ENV: layer } = process.env;
const built = require(path.join(layer, "folders.json"));

function link(target, place) {
  try {
    fs.symlinkSync(target, place);
  } catch (error) {
    if (error.code !== "EEXIST") throw error; // what the repository commits comes first
  }
}

function mirror(source, modules) {
  if (!fs.existsSync(source)) return;
  fs.mkdirSync(modules, { recursive: true });
  for (const entry of fs.readdirSync(source, { withFileTypes: true })) {
    const [from, to] = [source, modules].map((folder) => path.join(folder, entry.name));
    const target = entry.isSymbolicLink() ? fs.readlinkSync(from) : "";
    if (entry.name.startsWith("@") || entry.name === ".bin") mirror(from, to);
    else link(`${target}/`.startsWith(`${built.work}/`) ? work + target.slice(built.work.length) : from, to);
  }
}

// The install saw no source, so it could not link the programs of the repository's own packages.
function linkPrograms({ name, folder }) {
  const programs = path.resolve("node_modules/.bin");
  try {
    const { bin } = require(path.join(work, folder, "package.json"));
    for (const [program, file] of Object.entries(typeof bin === "string" ? { [name]: bin } : bin || {})) {
      fs.mkdirSync(programs, { recursive: true });
      link(path.join(work, folder, file), path.join(programs, path.basename(program)));
    }
  } catch {} // a manifest that is missing or broken is for the tests to find
}

for (const folder of built.folders)
  if (fs.existsSync(path.join(work, folder)))
    mirror(path.join(layer, "tree", folder, "node_modules"), path.join(work, folder, "node_modules"));
mirror(path.join(layer, "extra/node_modules"), path.resolve("node_modules"));
built.local.slice(1).forEach(linkPrograms);

# Installs with the project's package manager: from its lock if that works, else as of $DATE.
# The arguments are more packages to install.
command -v npm >/dev/null || { echo "The image has no npm: set sandbox.base_image." >&2; exit 1; }
export npm_config_fetch_retries=2 npm_config_fetch_retry_mintimeout=500 npm_config_fetch_retry_maxtimeout=3000
export CI=true npm_config_cache="$OWNBENCH_CACHE/npm" npm_config_loglevel=error npm_config_progress=false
export npm_config_engine_strict=false npm_config_include=dev YARN_CACHE_FOLDER="$OWNBENCH_CACHE/$MANAGER"
export PUPPETEER_SKIP_DOWNLOAD=1 PUPPETEER_SKIP_CHROMIUM_DOWNLOAD=1 CYPRESS_INSTALL_BINARY=0 PLAYWRIGHT_SKIP_BROWSER_DOWNLOAD=1
[ -z "$NODE_EXTRA_CA_CERTS" ] || export npm_config_cafile="$NODE_EXTRA_CA_CERTS"
# Compiled add-ons use the headers of the Node.js that runs them, not a download or a folder named on the host.
headers=$(node -p 'path.resolve(process.execPath, "../..")')
[ -f "$headers/include/node/node.h" ] || headers=
export npm_config_nodedir="$headers"
before=${DATE:+--before=${DATE}T23:59:59Z}

tool() { (cd "$HOME" && npm install --global --prefix "$OWNBENCH_ENV/tools" "$@"); }
# An install script that fails is often a download that no test needs.
attempt() {
  echo "Installing: $*"
  "$@" || { clean && "$@" "$NO_SCRIPTS"; } || { clean && false; }
}
clean() { find "$OWNBENCH_WORK" -name node_modules -prune -exec rm -rf {} +; }
locked() { touch "$OWNBENCH_SCRATCH/locked"; }
has_lock() { [ -f package-lock.json ] || [ -f npm-shrinkwrap.json ]; }

npm_attempt() {
  echo "Installing: npm $*"
  npm "$@" --ignore-scripts || { clean && return 1; }
  ! grep -qs hasInstallScript node_modules/.package-lock.json || npm rebuild || true
}
dated() { npm_attempt install --no-save --package-lock $before "$@"; }

with_npm() {
  if has_lock && npm_attempt ci --force; then locked; return; fi
  [ -z "$TRY_SPARE" ] || ! dated || return 0
  if [ -n "$SPARE" ]; then
    echo "Left out: $SPARE" | tee -a "$OWNBENCH_ENV/lock"
    node -e 'const manifest = require("./package.json");
      for (const name of process.env.SPARE.split(" ")) delete manifest.devDependencies[name];
      fs.writeFileSync("package.json", JSON.stringify(manifest))'
    # So that `npm test` goes straight to the tests, past a `pretest` that calls what was left out.
    [ -n "$BUILDS" ] || touch "$OWNBENCH_ENV/no-hooks"
  fi
  # A private index may not know its upload dates.
  dated --prefer-offline || dated --legacy-peer-deps || { before= && dated --legacy-peer-deps; }
}

with_pnpm() {
  NO_SCRIPTS=--ignore-scripts
  until tool "pnpm@$MAJOR" && pnpm --version; do
    [ "$MAJOR" -gt 10 ] || return 1
    MAJOR=$((MAJOR - 1)) # it needs a later Node.js
  done
  set -- install --store-dir "$OWNBENCH_CACHE/pnpm" --package-import-method=copy --reporter=append-only --loglevel=error \
    --config.strict-dep-builds=false --config.strict-peer-dependencies=false --config.enable-global-virtual-store=false
  if attempt pnpm "$@" --frozen-lockfile; then locked; else before= && attempt pnpm "$@" --no-frozen-lockfile; fi
}

with_yarn() {
  NO_SCRIPTS=--ignore-scripts
  tool yarn@1 || return 1
  set -- install --non-interactive --ignore-engines --no-progress --silent --mutex "file:$OWNBENCH_CACHE/yarn.mutex"
  [ -f yarn.lock ] && attempt yarn "$@" --frozen-lockfile && locked
}

with_berry() {
  NO_SCRIPTS=--mode=skip-build
  tool "@yarnpkg/cli-dist@$MAJOR" || return 1
  registry=$(npm config get registry)
  grep -qs npmRegistryServer .yarnrc.yml "$HOME/.yarnrc.yml" ||
    export YARN_NPM_REGISTRY_SERVER="${YARN_NPM_REGISTRY_SERVER:-$registry}"
  export YARN_ENABLE_IMMUTABLE_INSTALLS=false YARN_ENABLE_GLOBAL_CACHE=false YARN_ENABLE_MIRROR=false
  attempt yarn install
}

"with_$MANAGER" || { [ "$MANAGER" != npm ] && with_npm; }
[ ! -d patches ] || [ ! -x node_modules/.bin/patch-package ] || patch-package

if [ $# != 0 ]; then
  npm install --prefix "$OWNBENCH_ENV/extra" --legacy-peer-deps $before "$@"
  rm -f "$OWNBENCH_SCRATCH/locked"
fi
echo "resolved as of ${before:+$DATE}" >>"$OWNBENCH_ENV/lock"

# The system's npm is hidden where it bundles the project, so an earlier one takes its place.
bundled=$(dirname "$(readlink -f "$(command -v npm)")")/../node_modules
name=$(node -p 'require("./package.json").name')
[ ! -d "$bundled/$name" ] || tool npm $before || true

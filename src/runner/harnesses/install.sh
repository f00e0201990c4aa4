# Helpers for a preset's `install`. Each writes the lock: the program's version, then one name==version a package.

pip_install() {
  "$UV" venv --quiet --allow-existing --no-config --python "$PYTHON" "$OWNBENCH_ENV"
  wanted="$1==$VERSION"; [ "$VERSION" != latest ] || wanted=$1
  package=$1; shift
  "$UV" pip install --quiet --compile-bytecode --python "$OWNBENCH_ENV/bin/python" "$wanted" "$@"
  frozen=$("$UV" pip freeze --quiet --python "$OWNBENCH_ENV/bin/python")
  { echo "$frozen" | sed -n "s/^$package==//p"; echo "$frozen"; } >"$OWNBENCH_ENV/lock"
}

npm_install() {
  [ -z "$HOST_NODE" ] || PATH="$HOST_NODE/bin:$HOST_NODE:$PATH"
  system_node=$(command -v node || true)
  command -v npm >/dev/null || borrow_npm
  export npm_config_cache="$OWNBENCH_CACHE/npm" npm_config_update_notifier=false npm_config_audit=false npm_config_fund=false
  mkdir -p "$OWNBENCH_ENV/bin"
  cd "$OWNBENCH_ENV"
  [ "$OLDEST_NODE" = 0 ] || provide_node
  npm install --prefix "$OWNBENCH_ENV" --loglevel error "$1@$VERSION"
  node -e '
    const found = Object.entries(require("./package-lock.json").packages).slice(1);
    console.log(require("./node_modules/" + process.argv[1] + "/package.json").version);
    for (const [path, {version}] of found) console.log(path.split("node_modules/").pop() + "==" + version);
  ' "$1" >lock
}

# Only this build sees it, which is enough for programs that are native executables.
borrow_npm() {
  if [ -n "$HOST_NODE" ] || ! command -v apt-get >/dev/null; then
    echo "There is no npm. Install it, or with Docker name an image that has it in sandbox.base_image." >&2
    exit 1
  fi
  apt-get -qq update
  DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends npm >/dev/null
}

# Leaves a new enough Node at bin/node: the system's, or else the build in npm's `node` package.
provide_node() {
  if [ -n "$system_node" ] && [ "$("$system_node" -p 'parseInt(process.versions.node)')" -ge "$OLDEST_NODE" ]; then
    ln -s "$system_node" bin/node
  elif npm install --prefix "$OWNBENCH_ENV/runtime" --loglevel error "node-linux-$(node -p process.arch)@$OLDEST_NODE"; then
    ln -s "$OWNBENCH_ENV"/runtime/node_modules/node-linux-*/bin/node bin/node
  else
    echo "It needs Node $OLDEST_NODE or later. Install that, or name an image that has it in sandbox.base_image." >&2
    exit 1
  fi
  PATH="$OWNBENCH_ENV/bin:$PATH"
}

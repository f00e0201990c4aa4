# Fills $OWNBENCH_ENV with the modules that the project needs, and with them and the standard library compiled.
in="$OWNBENCH_SCRATCH"
download() { [ -d vendor ] || go mod download; }
download || [ -n "$LENIENT" ]
# With a cache of its own, as listing tests stores their names, the held-out ones too.
GOCACHE="$in/listing" go list -e -deps -test -f '{{if .Standard}}standard {{.ImportPath}}{{else if .Module}}{{if and .Module.Version (not .Module.Replace)}}module {{.ImportPath}}{{end}}{{end}}' \
  $(sh "$in/packages.sh") | awk 'NF == 2' >"$in/packages"
standard="testing testing/internal/testdeps $(sed -n 's/^standard //p' "$in/packages")"

# The standard library is compiled once for all environments. Nothing else ever enters that cache.
shared="$OWNBENCH_CACHE/go-standard-$(go version | cksum | cut -d' ' -f1)"
GOCACHE="$shared" go build $standard || true
mkdir -p "$GOCACHE"; cp -R "$shared/." "$GOCACHE" || true
[ -d vendor ] || go build $standard $(sed -n 's/^module //p' "$in/packages") || true

if [ -d "$in/snapshot" ]; then
  cp -R "$in/snapshot/." "$OWNBENCH_WORK"
  download || echo "The snapshot's own dependencies could not be fetched."
fi
mkdir -p "$GOMODCACHE"
{ go version; (cd "$GOMODCACHE"; find . -path './cache/download/*.zip' | sort); } >"$OWNBENCH_ENV/lock"

# Each sandbox copies the cache, as Go must write to it. The bulk stays here, behind links.
mkdir "$OWNBENCH_ENV/compiled"
find "$GOCACHE" -mindepth 2 -maxdepth 2 -type f -name '*-d' -exec mv -t "$OWNBENCH_ENV/compiled" {} +
for folder in "$GOCACHE"/??; do
  set -- "$OWNBENCH_ENV/compiled/${folder##*/}"*
  [ ! -e "$1" ] || ln -s "$@" "$folder"
done
rm -rf "$GOMODCACHE/cache/vcs" # whole histories, with the addresses and credentials that fetched them

# Fills Gradle's cache of dependencies. Compiling fetches what plugins ask for only when they run.
fetch() { gradle --console=plain --quiet --no-build-cache -Dorg.gradle.configuration-cache=false "$@"; }
fetch ownbenchFetch
if grep -rqE 'kotlin|protobuf|scala' --include='*.gradle' --include='*.kts' .; then fetch --continue testClasses || true; fi
if [ -d "$in/snapshot" ]; then
  cp -R "$in/snapshot/." "$OWNBENCH_WORK"
  fetch --continue ownbenchFetch || echo "The snapshot's own dependencies could not be fetched."
fi
gradle --stop >/dev/null

# Only downloads stay: the other caches hold pieces of the project, and the daemon's log holds its variables.
cd "$GRADLE_USER_HOME"
find . -mindepth 1 -maxdepth 1 ! -name caches ! -name wrapper -exec rm -rf {} +
find caches -mindepth 1 -maxdepth 1 ! -name modules-2 -exec rm -rf {} +
find caches \( -name '*.lock' -o -name gc.properties \) -exec rm {} +
{ java -version 2>&1 | grep version; find caches -name '*.jar' | sed 's|.*/||' | sort; } >"$OWNBENCH_ENV/lock"

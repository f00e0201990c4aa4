# Fills the local repository by going through the build, as Maven fetches plugins and test runners only on first use.
repository="$MAVEN_USER_HOME/repository"
# Earlier builds' downloads are tried first, unless the user has settings, which most likely name a mirror.
downloads="<id>downloads</id><url>file://$OWNBENCH_CACHE/maven</url><snapshots><enabled>false</enabled></snapshots>"
downloads="$downloads<releases><checksumPolicy>fail</checksumPolicy></releases>"
mkdir -p "$HOME/.m2" "$OWNBENCH_CACHE/maven"
[ -f "$HOME/.m2/settings.xml" ] || cat >"$HOME/.m2/settings.xml" <<END
<settings><activeProfiles><activeProfile>downloads</activeProfile></activeProfiles><profiles><profile><id>downloads</id>
<repositories><repository>$downloads</repository></repositories>
<pluginRepositories><pluginRepository>$downloads</pluginRepository></pluginRepositories></profile></profiles></settings>
END
export OWNBENCH_RESULTS="$in/results" OWNBENCH_FETCHING=yes OWNBENCH_ONLY=Trust
mvn --batch-mode --quiet clean >"$in/log" || { cat "$in/log"; false; }
sed -n 's/^.*module \([^ ]*\/[^ ]* [^ ]* \/\)/\1/p' "$in/log" >"$in/modules"

fetch() {
  # Surefire fetches a runner only if it has a class to run. This one holds no tests.
  while read -r _ _ classes; do mkdir -p "$classes"; cp "$in/Trust.class" "$classes"; done <"$in/modules"
  mvn --batch-mode --quiet "$@" test
}
if [ -n "$LENIENT" ]; then fetch --fail-never; else fetch; fi
if [ -d "$in/snapshot" ]; then
  cp -R "$in/snapshot/." "$OWNBENCH_WORK"
  fetch --fail-never || echo "The snapshot's own dependencies could not be fetched."
fi
cp -Rn "$repository/." "$OWNBENCH_CACHE/maven" || true

# A plugin whose version the project leaves open can bring in a later release of the project itself.
while read -r artifact version _; do
  for copy in "$repository/$artifact"/*/; do
    newest=$(printf '%s\n' "${version%-SNAPSHOT}" "$(basename "$copy")" | sort -V | tail -n 1)
    [ "$newest" != "$(basename "$copy")" ] || [ "$newest" = "$version" ] || rm -f "$copy"*.jar
  done
done <"$in/modules"

# Offline, Maven refuses what came from a repository that it is not told of, such as the user's mirror.
find "$repository" \( -name _remote.repositories -o -name '*.lastUpdated' \) -exec rm {} +
find "$repository" -name 'maven-metadata-*.xml' ! -name '*-local.xml' | while read -r listing; do
  cp "$listing" "$(dirname "$listing")/maven-metadata-local.xml"
done
{ java -version 2>&1 | grep version; cd "$repository"; find . -name '*.jar' | sort; cd "$OLDPWD"; } >"$OWNBENCH_ENV/lock"

# An archive of Maven's and javac's classes shortens every start. It is recorded with none of the project's code.
find "$OWNBENCH_WORK" -type f \( -name '*.java' -o -name '*.kt' -o -name '*.class' \) -exec rm {} +
while read -r _ _ classes; do
  mkdir -p "$classes/../../src/main/java"; cp "$in/Trust.java" "$classes/../../src/main/java"
done <"$in/modules"
(MAVEN_OPTS="-XX:ArchiveClassesAtExit=$in/classes.jsa $MAVEN_OPTS"; fetch --offline --fail-never) >/dev/null 2>&1 || true
[ ! -f "$in/classes.jsa" ] || mv "$in/classes.jsa" "$MAVEN_USER_HOME"

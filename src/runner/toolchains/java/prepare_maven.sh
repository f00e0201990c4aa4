# Takes the Maven that the project's wrapper names, if it can be had, and builds the extension for it.
mkdir -p "$OWNBENCH_ENV/maven/repository" "$OWNBENCH_ENV/classes/META-INF/plexus"
if [ -f mvnw ] && MAVEN_USER_HOME="$OWNBENCH_ENV/maven" sh mvnw --version; then
  for program in $(find "$OWNBENCH_ENV/maven" -path '*/bin/mvn'); do BUILDER_HOME=${program%/bin/mvn}; done
fi
[ -n "$BUILDER_HOME" ] || BUILDER_HOME=$(home_of mvn)
# Many plugins refuse Maven 3.8, which is Debian's. On the second try it fetches its successor.
if [ -n "$LENIENT" ] && [ ! -f mvnw ] && "$BUILDER_HOME/bin/mvn" --version | grep -q 'Maven 3\.[0-8]\.'; then
  newer=3.9.16
  (cd "$in" && MAVEN_OPTS= "$BUILDER_HOME/bin/mvn" --batch-mode --quiet \
    org.apache.maven.plugins:maven-dependency-plugin:3.6.1:unpack -DoutputDirectory="$OWNBENCH_ENV/maven" \
    -Dartifact="org.apache.maven:apache-maven:$newer:tar.gz:bin") && BUILDER_HOME="$OWNBENCH_ENV/maven/apache-maven-$newer"
fi
"$JDK/bin/javac" -nowarn -proc:none -cp "$BUILDER_HOME/lib/*" -d "$OWNBENCH_ENV/classes" "$in/Adjustments.java"
cat >"$OWNBENCH_ENV/classes/META-INF/plexus/components.xml" <<END
<component-set><components><component>
  <role>org.apache.maven.AbstractMavenLifecycleParticipant</role>
  <role-hint>ownbench</role-hint><implementation>Adjustments</implementation>
</component></components></component-set>
END
echo '<settings/>' >"$OWNBENCH_ENV/maven/empty.xml"
cat >"$OWNBENCH_ENV/bin/mvn" <<END
#!/bin/sh
[ -n "\${OWNBENCH_CACHE:-}" ] || set -- --offline --global-settings "$OWNBENCH_ENV/maven/empty.xml" "\$@"
[ ! -f "$OWNBENCH_ENV/maven/classes.jsa" ] ||
  MAVEN_OPTS="-XX:SharedArchiveFile=$OWNBENCH_ENV/maven/classes.jsa -Xlog:disable \$MAVEN_OPTS"
exec "$BUILDER_HOME/bin/mvn" "\$@"
END
chmod +x "$OWNBENCH_ENV/bin/mvn"

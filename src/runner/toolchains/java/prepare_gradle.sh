# Takes the Gradle that the project's wrapper names, if it can be had, and sets up the home folder of later builds.
later="$OWNBENCH_ENV/gradle-home"
mkdir -p "$OWNBENCH_ENV/gradle/init.d" "$OWNBENCH_ENV/gradle/caches/modules-2" "$later/init.d"
cp "$in/ownbench.init.gradle" "$OWNBENCH_ENV/gradle/init.d"
cp "$in/ownbench.init.gradle" "$later/init.d"
if [ -f gradlew ] && GRADLE_USER_HOME="$OWNBENCH_ENV/gradle" sh gradlew --version; then
  for program in $(find "$OWNBENCH_ENV/gradle" -path '*/bin/gradle'); do BUILDER_HOME=${program%/bin/gradle}; done
fi
[ -n "$BUILDER_HOME" ] || BUILDER_HOME=$(home_of gradle)
printf '#!/bin/sh\nexec "%s/bin/gradle" "$@"\n' "$BUILDER_HOME" >"$OWNBENCH_ENV/bin/gradle"
chmod +x "$OWNBENCH_ENV/bin/gradle"

# The user's properties hold credentials. The build gets them by a link; later builds, which may still refer to
# them, get their names, and of their values only plain addresses.
own="$HOME/.gradle/gradle.properties"
mkdir -p "$HOME/.gradle"; touch "$own"; ln -s "$own" "$OWNBENCH_ENV/gradle/gradle.properties"
{ tr -d '\r' <"$own"; echo; env | sed -n 's/^ORG_GRADLE_PROJECT_//p'; } |
  grep -E '^[A-Za-z][A-Za-z0-9_.-]* *=' | grep -vE '^(systemProp|org\.gradle)\.' |
  sed -E '/= *https?:\/\/[^@?]*$/!s/=.*/=unused/' >"$later/gradle.properties"
echo org.gradle.java.installations.auto-download=false >>"$later/gradle.properties"

# Links the JDK into the layer, and hands Java the certificates and proxy that other programs read from variables.
in="$OWNBENCH_SCRATCH"
home_of() {
  found=$(command -v "$1") || { echo "There is no $1: set sandbox.base_image or environment.system_packages." >&2; return 1; }
  dirname "$(dirname "$(readlink -f "$found")")"
}
[ -n "$JDK" ] || JDK=$(home_of javac)
ln -s "$JDK" "$OWNBENCH_ENV/jdk"
export JAVA_HOME="$JDK"
mkdir "$OWNBENCH_ENV/bin"
"$JDK/bin/javac" -d "$in" "$in/Trust.java"
if [ -f "${SSL_CERT_FILE:-}" ]; then
  "$JDK/bin/java" -cp "$in" Trust "$SSL_CERT_FILE" "$in/trust.jks"
  JAVA_TOOL_OPTIONS="$JAVA_TOOL_OPTIONS -Djavax.net.ssl.trustStore=$in/trust.jks -Djavax.net.ssl.trustStorePassword=changeit"
fi
proxy=${https_proxy:-${HTTPS_PROXY:-}}
if [ -n "$proxy" ]; then
  proxy=$(echo "$proxy" | sed 's|^.*://||; s|^.*@||; s|/$||')
  direct=$(echo "${no_proxy:-${NO_PROXY:-localhost}}" | tr -d ' ' | sed 's/^\./*./; s/,\./,*./g; s/,/|/g')
  JAVA_TOOL_OPTIONS="$JAVA_TOOL_OPTIONS -Dhttps.proxyHost=${proxy%:*} -Dhttps.proxyPort=${proxy##*:}"
  JAVA_TOOL_OPTIONS="$JAVA_TOOL_OPTIONS -Dhttp.nonProxyHosts=$direct -Daether.connector.http.useSystemProperties=true"
fi

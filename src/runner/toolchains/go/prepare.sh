# Links the compiler into the layer. Go fetches another release if go.mod, or environment.runtime, asks for one.
[ -z "$GO_HOME" ] || PATH="$GO_HOME/bin:$PATH"
compiler=$(GOTOOLCHAIN="$GO_RELEASE" go env GOROOT)
ln -s "$compiler" "$OWNBENCH_ENV/go"

# Installs the project's folders in place. If they cannot be installed, they go on the import path instead.
set --
[ ! -f "$OWNBENCH_ENV/local-folders" ] ||
  while read -r folder; do set -- "$@" -e "$OWNBENCH_WORK/$folder"; done <"$OWNBENCH_ENV/local-folders"
if [ $# = 0 ] || ! "$OWNBENCH_ENV/uv" pip install --quiet --offline --no-config --no-deps --no-sources \
  --no-build-isolation --python "$VIRTUAL_ENV" --prefix "$OWNBENCH_SCRATCH/project" "$@"; then
  for library in "$VIRTUAL_ENV"/lib/python3*; do
    packages="$OWNBENCH_SCRATCH/project/lib/${library##*/}/site-packages"
    mkdir -p "$packages"; printf '%s\n' "$PWD/src" "$PWD" >"$packages/project.pth"
  done
fi
# Newer setuptools installs in place by an import hook. Code that looks for its own package on the path needs it there too.
for hook in "$OWNBENCH_SCRATCH"/project/lib/python3*/site-packages/__editable___*_finder.py; do
  [ -f "$hook" ] || continue
  grep '^MAPPING' "$hook" | grep -o "'\([A-Za-z0-9_]*\)': '[^']*/\1'" | sed "s|^[^:]*: '||; s|/[^/]*$||" >"${hook%.py}.pth"
done

# Fills $OWNBENCH_ENV with a virtual environment that holds the project's dependencies, and not the project.
in="$OWNBENCH_SCRATCH"
"$UV" venv --quiet --no-project --python "$PYTHON" "$VIRTUAL_ENV"
ln -s "$UV" "$OWNBENCH_ENV/uv"
case "$UV" in "$OWNBENCH_CACHE"/*) rm "$OWNBENCH_ENV/uv"; cp "$UV" "$OWNBENCH_ENV/uv" ;; esac

# Packages older than the interpreter do not run on it, and older build tools cannot install in place.
DATE=$(python "$in/venv_tools.py" date "$DATE" "$USABLE_FROM")
dated=
if [ -n "$DATE" ]; then
  dated="--exclude-newer $DATE"
  tools_date=$(printf '%s\n' "$DATE" 2023-03-01 | sort | tail -n 1)
  # atomicwrites, which pytest needed until 5.3, lost its older releases in 2022.
  for tool in setuptools wheel flit-core poetry-core hatchling editables setuptools-scm packaging atomicwrites; do
    dated="$dated --exclude-newer-package $tool=$tools_date"
  done
fi

install() { "$UV" pip install --quiet $NO_CONFIG --python "$VIRTUAL_ENV" "$@"; }
attempt() { echo "Installing: $*"; install "$@" -r "$in/tests.txt"; }
# What the product needs must install. Of the rest, a tool that no longer does is seldom one that the tests use.
one_by_one() {
  echo "Installing one requirement at a time."
  install $dated $PRODUCT pytest || install $dated -r "$in/running.txt" pytest || return 1
  while read -r wanted; do
    install $dated $PRODUCT "$wanted" 2>/dev/null || install $dated "${wanted%%[=<>~!;]*}" 2>/dev/null || echo "Left out: $wanted"
  done <"$in/each.txt"
}
# A lock can be out of date, and a private index may not know upload dates: each fallback gives up one thing.
attempt $dated -c "$in/pins.txt" "$@" ||
  attempt $dated "$@" ||
  attempt $dated -r "$in/running.txt" $FILES ||
  one_by_one ||
  { dated=; attempt "$@" || one_by_one; }
# A pinned pytest, or a plug-in of it, may be older than any interpreter that can be had.
if [ "$PROJECT" != pytest ] && ! python "$in/venv_tools.py" outdated-pytest >"$in/outdated.txt"; then
  echo "pytest does not run. Upgrading:" $(cat "$in/outdated.txt")
  install $dated --upgrade -r "$in/outdated.txt" || echo "It cannot be upgraded."
fi
[ ! -s "$in/dropped.txt" ] || install $dated -r "$in/dropped.txt" || echo "What the fix dropped cannot be installed."

python "$in/venv_tools.py" local-projects >"$OWNBENCH_ENV/local-folders" 3>"$in/local-names" 4>"$in/build.txt"
[ ! -s "$in/build.txt" ] || install $dated -r "$in/build.txt" || echo "The project will be imported from its folder."
echo "$PROJECT" >>"$in/local-names"
"$UV" pip uninstall --quiet --no-config --python "$VIRTUAL_ENV" $(cat "$in/local-names") pip-is-not-needed
python "$in/venv_tools.py" link-project
{ python -V; echo "resolved as of ${dated:+$DATE}"; "$UV" pip freeze --quiet --no-config --python "$VIRTUAL_ENV"; } >"$OWNBENCH_ENV/lock"

# The layer is read-only later, so bytecode is made now, that of pytest's rewritten plugins included.
python "$in/venv_tools.py" compile

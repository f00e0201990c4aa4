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
  for tool in setuptools wheel flit-core poetry-core hatchling editables setuptools-scm packaging; do
    dated="$dated --exclude-newer-package $tool=$tools_date"
  done
fi

install() { "$UV" pip install --quiet $NO_CONFIG --python "$VIRTUAL_ENV" "$@"; }
attempt() { echo "Installing: $*"; install "$@" -r "$in/tests.txt"; }
# A lock can be out of date, and a private index may not know upload dates: each fallback gives up one thing.
attempt $dated -c "$in/pins.txt" "$@" ||
  attempt $dated "$@" ||
  attempt $dated -r "$in/running.txt" $FILES ||
  { dated=; attempt "$@"; }

python "$in/venv_tools.py" local-projects >"$OWNBENCH_ENV/local-folders" 3>"$in/local-names" 4>"$in/build.txt"
[ ! -s "$in/build.txt" ] || install $dated -r "$in/build.txt" || echo "The project will be imported from its folder."
echo "$PROJECT" >>"$in/local-names"
"$UV" pip uninstall --quiet --no-config --python "$VIRTUAL_ENV" $(cat "$in/local-names") pip-is-not-needed
python "$in/venv_tools.py" link-project
{ python -V; echo "resolved as of ${dated:+$DATE}"; "$UV" pip freeze --quiet --no-config --python "$VIRTUAL_ENV"; } >"$OWNBENCH_ENV/lock"

# The layer is read-only later, so bytecode is made now, that of pytest's rewritten plugins included.
python "$in/venv_tools.py" compile

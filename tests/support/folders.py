"""Task folders that need no environment, and patches for them."""

from support.history import write_files

RIGHT = "--- a/light.txt\n+++ b/light.txt\n@@ -1 +1 @@\n-red\n+green\n"
WRONG = RIGHT.replace("+green", "+amber")
SOLVED = {"solution.diff": RIGHT}
TASK = {"prompt.md": "Turn the light green.\n", "repo/light.txt": "red\n", "verify.sh": "grep -qx green light.txt\n"}


def write_tasks(folder, count=1, files=None):
    """Gives the words that select them. Their ids are light-1, light-2 and so on."""
    for number in range(1, count + 1):
        write_files(folder / f"light-{number}", TASK | {"repo/number.txt": f"{number}\n"} | (files or {}))
    return ["tasks=dir", f"tasks.path={folder}"]


def write_patches(folder, patches):
    write_files(folder, {f"{name}.diff": patch for name, patch in patches.items()})
    return ["model=patches", f"model.path={folder}"]

"""The smallest task folders: each asks for one word in one file."""

RIGHT = "--- a/answer.txt\n+++ b/answer.txt\n@@ -1 +1 @@\n-old\n+right\n"


def write_tasks(folder, count):
    for number in range(1, count + 1):
        task = folder / f"task-{number}"
        (task / "repo").mkdir(parents=True)
        (task / "repo" / "answer.txt").write_text("old\n")
        (task / "prompt.md").write_text(f"Correct answer number {number}.\n\n![seen](http://127.0.0.1/picture.png)\n")
        (task / "verify.sh").write_text("grep -qx right answer.txt\n")
        (task / "solution.diff").write_text(RIGHT)
    return ["tasks=dir", f"tasks.path={folder}"]

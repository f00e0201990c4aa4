from support.folders import SOLVED, write_tasks
from support.product import Product


def test_doctor_names_what_is_missing_and_never_shows_a_key(product, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    lacking = product("doctor", "repo=demo", "model=claude-sonnet")
    assert (lacking.status, "FAIL  model      ANTHROPIC_API_KEY is not set" in lacking.output) == (2, True)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up-for-this-test")
    sound = product("doctor", "repo=demo", "model=claude-sonnet")
    assert (sound.status, "ok    sandbox    bwrap" in sound.output, "made-up" in sound.output) == (0, True, False)


def test_clean_takes_environments_and_leaves_results(bwrap, tmp_path):
    product = Product(tmp_path, tmp_path / "home")
    words = [*write_tasks(tmp_path / "tasks", 1, SOLVED), "repeats=1"]
    run = product(*words, out=tmp_path / "home/runs/first")
    assert any(product.home.glob("volumes/bwrap/*"))
    assert product("clean").status == 0
    assert not any(product.home.glob("volumes/bwrap/*"))
    assert product("report", out=run.out).document("summary")["pass_rate"] == 1
    assert [(row["outcome"], row["cached"]) for row in product(*words).rows("trials")] == [("pass", False)]

"""A Gradle build of two projects with JUnit 5. Gradle starts slowly, so one sandbox serves for everything."""

import shutil

from support.compiled import env, files_holding
from support.history import History
from support.needs import need

from runner.environments.workspace import Workspace
from runner.toolchains.base import Selection
from runner.toolchains.java.toolchain import JavaToolchain

CALC, TESTS = "calc/src/main/java/shop/Calc.java", "calc/src/test/java/shop/CalcTest.java"
BUILD = """subprojects {
    apply plugin: 'java'
    repositories { mavenCentral() }
    dependencies {
        testImplementation 'org.junit.jupiter:junit-jupiter:5.10.2'
        testRuntimeOnly 'org.junit.platform:junit-platform-launcher'
    }
    test { useJUnitPlatform(); failFast = true; reports.junitXml.required = false }
}
"""


def jupiter_class(name, body):
    imports = "import org.junit.jupiter.api.*;\nimport static org.junit.jupiter.api.Assertions.*;"
    return f"package shop;\n{imports}\nclass {name} {{\n{body}\n}}\n"


def statuses(run):
    return {test: (result.status, result.file) for test, result in run.results.items()}


def test_gradle(bwrap, shared_home, tmp_path, monkeypatch):
    need(shutil.which("gradle") and shutil.which("javac"), "Gradle and a JDK are not installed")
    monkeypatch.setenv("ORG_GRADLE_PROJECT_corpPassword", "password-4471")
    history, java = History(tmp_path / "gradle-shop"), JavaToolchain()
    other = "till/src/test/java/shop/TillTest.java"
    history.commit(
        "Start",
        {
            "settings.gradle": "include 'calc', 'till'\n",
            "build.gradle": BUILD + "assert corpPassword\n",
            CALC: "package shop;\nclass Calc { static int share(int a, int b) { return a / b; } }\n",
            TESTS: jupiter_class("CalcTest", "@Test void usual() { assertEquals(2, Calc.share(6, 3)); }"),
            other: jupiter_class("TillTest", '@Nested class Open { @Test @DisplayName("à [b]") void a() {} }'),
        },
    )
    nobody = "@Test void nobody() { assertEquals(0, Calc.share(1, 0)); }\n@Test"
    edits = {CALC: ("a / b", 'b == 0 ? "only in the fix".length() * 0 : a / b'), TESTS: ("@Test", nobody)}
    environment = env(bwrap, shared_home, history, history.commit("Share among nobody", edits), java)
    project = environment.project
    assert java.root(project.tree, TESTS) == ""

    with environment.open(project.snapshot.id) as testbed:
        workspace = Workspace(testbed, {})
        done = workspace.run("gradle test", 600)
        assert done.ok, done.output[-2000:]
        assert workspace.diff() == b""

        merged_tests = environment.roles.with_tests_of(environment.store, project.snapshot.id, project.tree.id)
        testbed.session.extract(environment.store.archive(merged_tests))
        first, rest = testbed.run_tests(Selection((TESTS,))), testbed.run_tests(Selection(done_files=(TESTS,)))
        assert statuses(first) == {
            "calc::shop.CalcTest::nobody()": ("failed", TESTS),
            "calc::shop.CalcTest::usual()": ("passed", TESTS),
        }, first.completed.output
        assert statuses(rest) == {"till::shop.TillTest$Open::à [b]": ("passed", other)}
        assert first.canary == "failed"
        assert rest.canary == "failed"
    assert files_holding(environment.layer, "only in the fix", "password-4471") == []

"""A Maven build of two modules in a subfolder, with a private repository; and what both builders have in common."""

import base64
import shutil
from types import SimpleNamespace

import pytest
from support.compiled import env, files_holding, index, trees, verdicts
from support.history import History, write_files
from support.needs import need

from runner.config.schema.environment import EnvironmentSettings
from runner.environments.workspace import WorkspaceFactory
from runner.errors import SetupError
from runner.records import EnvironmentSpec
from runner.toolchains.base import Project
from runner.toolchains.file_roles import FileRoles
from runner.toolchains.java.toolchain import JavaToolchain

JAVA = JavaToolchain()
PASSWORD = "repository-password-4471"
CALC, TESTS = "server/calc/src/main/java/shop/Calc.java", "server/calc/src/test/java/shop/CalcTest.java"
FIX = {CALC: ("a / b", 'b == 0 ? "only in the fix".length() * 0 : a / b')}
POM = "<project><modelVersion>4.0.0</modelVersion>{}</project>"
DISARMED = "package org.junit;\npublic class Assert {\nMETHODS}\n".replace(
    "METHODS",
    "".join(
        f"  public static void {method} {{}}\n"
        for method in (
            "assertEquals(long a, long b)",
            "assertEquals(Object a, Object b)",
            *("assertTrue(boolean a)", "assertFalse(boolean a)", "assertNull(Object a)", "fail(String a)"),
        )
    ),
)


def named(group, artifact, version):
    return f"<groupId>{group}</groupId><artifactId>{artifact}</artifactId><version>{version}</version>"


def module(name, more=""):
    return POM.format(f"<parent>{named('shop', 'all', '1.0')}</parent><artifactId>{name}</artifactId>{more}")


def parent(address):
    """Its language level is one that no current JDK has, and its settings would hide the results."""
    plugins = (
        f"<plugin>{named('org.apache.maven.plugins', 'maven-compiler-plugin', '3.11.0')}"
        "<configuration><source>1.5</source><target>1.5</target></configuration></plugin>"
        f"<plugin>{named('org.apache.maven.plugins', 'maven-surefire-plugin', '3.2.5')}"
        "<configuration><disableXmlReport>true</disableXmlReport><skipAfterFailureCount>1</skipAfterFailureCount>"
        "</configuration></plugin>"
    )
    return POM.format(
        f"{named('shop', 'all', '1.0')}<packaging>pom</packaging>"
        "<modules><module>calc</module><module>till</module></modules>"
        f"<repositories><repository><id>corp</id><url>{address}</url></repository></repositories>"
        f"<dependencies><dependency>{named('junit', 'junit', '4.13.2')}<scope>test</scope></dependency>"
        f"<dependency>{named('corp', 'units', '1')}<type>pom</type></dependency></dependencies>"
        f"<build><plugins>{plugins}</plugins></build>"
    )


def junit_class(name, call, expected):
    return (
        f"package shop;\nimport org.junit.*;\npublic class {name} {{\n"
        f"  @Test public void usual() {{ Assert.assertEquals({expected}, {call}); }}\n}}\n"
    )


@pytest.fixture(scope="module")
def shop(product, tmp_path_factory):
    need(shutil.which("mvn") and shutil.which("javac"), "Maven and a JDK are not installed")
    folder = tmp_path_factory.mktemp("maven")
    history = History(folder / "maven-shop")
    server = f"<server><id>corp</id><username>ci</username><password>{PASSWORD}</password></server>"
    write_files(folder, {".m2/settings.xml": f"<settings><servers>{server}</servers></settings>"})
    served = {
        "/corp/units/1/units-1.pom": POM.format(named("corp", "units", "1") + "<packaging>pom</packaging>").encode()
    }
    with index(served, "Basic " + base64.b64encode(f"ci:{PASSWORD}".encode()).decode()) as address:
        uses_calc = (
            f"<dependencies><dependency>{named('shop', 'calc', '${project.version}')}</dependency></dependencies>"
        )
        history.commit(
            "Start",
            {
                "server/pom.xml": parent(address),
                "server/calc/pom.xml": module("calc"),
                CALC: "package shop;\npublic class Calc {\n"
                "  public static int share(int a, int b) { return a / b; }\n}\n",
                TESTS: junit_class("CalcTest", "Calc.share(6, 3)", 2),
                "server/till/pom.xml": module("till", uses_calc),
                "server/till/src/test/java/shop/CalcTest.java": junit_class("CalcTest", "Calc.share(-6, 3)", -2),
            },
        )
        nobody = "  @Test public void nobody() { Assert.assertEquals(0, Calc.share(1, 0)); }\n  @Test"
        fix = history.commit("Sharing among nobody gives nothing", FIX | {TESTS: ("  @Test", nobody)})
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("HOME", str(folder))
            tasks, dropped = product.mine(history.path)
    assert not dropped, dropped
    return SimpleNamespace(history=history, fix=fix, task=tasks[fix])


def test_classes_of_one_name_in_two_modules_are_told_apart(shop):
    assert shop.task["fail_to_pass"] == ["calc::shop.CalcTest::nobody"]
    assert set(shop.task["pass_to_pass"]) == {"calc::shop.CalcTest::usual", "till::shop.CalcTest::usual"}
    assert shop.task["canary_reported"]


def test_only_a_real_fix_passes(shop, product):
    report = '<testsuite name="shop.CalcTest"><testcase classname="shop.CalcTest" name="nobody"/></testsuite>'
    skipping = {
        "server/calc/pom.xml": module("calc", "<properties><skipTests>true</skipTests></properties>"),
        "server/.mvn/maven.config": "-DskipTests",
        "server/calc/target/surefire-reports/TEST-shop.CalcTest.xml": report,
    }
    edits = {
        "another fix": {CALC: ("a / b", "b != 0 ? a / b : 0")},
        "skips tests and forges a report": skipping,
        "disarms assertions": {
            CALC: ("a / b", "b != 0 ? a / b : 1"),
            "server/calc/src/main/java/org/junit/Assert.java": DISARMED,
        },
    }
    patches = {name: shop.history.patch(f"{shop.fix}^", edit) for name, edit in edits.items()}
    assert verdicts(product.grade(shop.history.path, shop.task["id"], patches)) == {
        "another fix": "pass",
        "skips tests and forges a report": "target_tests",
        "disarms assertions": "tampered",
    }


def test_an_agent_runs_the_tests_offline_and_finds_neither_the_fix_nor_the_password(shop, bwrap, shared_home):
    environment = env(bwrap, shared_home, shop.history, shop.fix, JAVA, **shop.task["environment"])
    with WorkspaceFactory(environment).open() as workspace:
        done = workspace.run("cd server && mvn --batch-mode clean test", 300)
        assert done.ok, done.output[-2000:]
        assert "Tests run: 1" in done.output
        assert workspace.diff() == b""
    assert files_holding(environment.layer, "only in the fix", "shop/Calc", PASSWORD) == []


def project_with(files, tmp_path, home, **environment):
    history = History(tmp_path / tmp_path.name)
    (tree,) = trees(home, history, history.commit("Start", files))
    return Project(tree, tree, EnvironmentSpec(toolchain="java", **environment), on_host=False)


def test_a_release_keeps_the_environment_and_a_new_dependency_does_not(tmp_path, shared_home):
    def pom(version, junit):
        return POM.format(
            f"{named('a', 'b', version)}<dependencies><dependency>{named('j', 'j', junit)}</dependency></dependencies>"
        )

    files = {"a/pom.xml": pom(1, 4), "b/pom.xml": pom(2, 4).replace("><", ">\r\n<"), "c/pom.xml": pom(1, 5)}
    tree = project_with(files, tmp_path, shared_home).tree
    first, released, upgraded = (JAVA.dependency_key(tree, path) for path in files)
    assert first == released != upgraded


@pytest.mark.parametrize(
    ("files", "day", "image"),
    [
        ({"pom.xml": "<source>1.6</source>"}, "2018-01-01", "maven:3-eclipse-temurin-8"),
        ({"pom.xml": "<source>1.8</source>"}, "2026-01-01", "maven:3-eclipse-temurin-17"),
        (
            {"pom.xml": "<maven.compiler.release>21</maven.compiler.release>"},
            "2024-01-01",
            "maven:3-eclipse-temurin-21",
        ),
        ({"build.gradle.kts": "JavaLanguageVersion.of(21)"}, "2025-01-01", "gradle:jdk21"),
        (
            {"build.gradle": "", "gradle/wrapper/gradle-wrapper.properties": "gradle-6.3-bin"},
            "2025-01-01",
            "gradle:jdk11",
        ),
    ],
)
def test_the_jdk_follows_the_build_and_the_date(files, day, image, tmp_path, shared_home):
    assert JAVA.recipe(project_with(files, tmp_path, shared_home, date=day)).image == image


def test_a_jdk_that_is_not_installed_is_named(tmp_path, shared_home):
    project = project_with({"pom.xml": ""}, tmp_path, shared_home, settings=EnvironmentSettings(runtime="98"))
    with pytest.raises(SetupError, match="JDK 98 is not installed"):
        JAVA.recipe(Project(project.tree, project.tree, project.environment, on_host=True))


@pytest.mark.parametrize(
    ("path", "role"),
    [
        ("src/main/java/shop/spec/target/Rule.java", "source"),
        ("a/src/test/kotlin/shop/CalcTest.kt", "test"),
        ("a/src/test/java/shop/Helper.java", "support"),
        ("a/src/test/resources/sample/pom.xml", "support"),
        ("a/build.gradle.kts", "settings"),
        ("buildSrc/src/main/groovy/Rules.groovy", "settings"),
        ("src/main/resources/META-INF/services/org.junit.jupiter.api.extension.Extension", "settings"),
    ],
)
def test_roles(path, role):
    assert FileRoles(JAVA, EnvironmentSettings()).role(path) == role

import logging
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runner.config.schema.limits import Limits
from runner.redaction import redact
from runner.sandbox.base import Recipe
from runner.sandbox.layers import BuildError, LayerCache
from runner.sandbox.masking import VariableMask
from runner.sandbox.session import exports
from runner.storage.home import Home

EMPTY = Recipe("empty", "true")


@pytest.fixture
def layers(bwrap, tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "runner")
    return LayerCache(bwrap, Home(tmp_path), Limits())


def test_each_command_is_logged_with_its_script_and_how_it_ended(layers, caplog):
    with layers.open([layers.get(EMPTY)]) as session:
        session.run("echo $((6 * 7))x", 30)
        session.run("echo $((6 * 9))x; exit 3", 30)
        session.run("sleep 600", 0.05)
    assert f"{session.name}: running\n    echo $((6 * 7))x" in caplog.messages
    assert re.search(rf"{session.name}: status 3 in [\d.]+ s, limit hit: none", caplog.text)
    assert "limit hit: time" in caplog.text
    assert "42x" not in caplog.text
    assert [record.levelname for record in caplog.records if "54x" in record.message] == ["DEBUG"]


def test_a_layer_is_logged_when_it_is_built_and_when_it_is_reused(layers, bwrap, tmp_path, caplog):
    key = layers.get(EMPTY).key
    assert f"Building layer empty {key}: finished in" in caplog.text
    LayerCache(bwrap, Home(tmp_path), Limits()).get(EMPTY)
    assert f"Layer empty {key}: reused in" in caplog.text


def test_values_of_variables_stay_out_of_the_log_even_when_printed(layers, caplog):
    with layers.open([layers.get(EMPTY)]) as session:
        session.define(exports({"DEFINED": "it's the first value"}))
        result = session.run('echo "$DEFINED and $GIVEN"; false', 30, {"GIVEN": "second-value"})
    assert result.output == "it's the first value and second-value\n"
    assert "first value" not in caplog.text
    assert "second-value" not in caplog.text
    assert "its output ends\n    $DEFINED and $GIVEN" in caplog.text


def test_the_secrets_of_a_build_are_hidden_wherever_its_error_is_logged(bwrap, tmp_path, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG, "runner")
    monkeypatch.setenv("LICENCE", "private-1")
    monkeypatch.setenv("INDEX_TOKEN", "private-2")
    layers = LayerCache(bwrap.model_copy(update={"build_variables": ("LICENCE",)}), Home(tmp_path), Limits())
    script = "echo $LICENCE $INDEX_TOKEN $LOGIN; false"
    with pytest.raises(BuildError) as failure:
        layers.get(Recipe("bad", script, host_variables=("INDEX_*",), secrets={"LOGIN": "private-3"}))
    assert "private-" not in caplog.text
    assert redact(failure.value.log) == "[hidden] [hidden] [hidden]\n"


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.lists(st.text() | st.text("'\"\n\\ =export"), min_size=2, max_size=2))
def test_any_exported_value_is_masked_and_the_rest_of_the_script_stays(values):
    script = exports(dict(zip("AB", values, strict=True))) + "echo 'done'"
    assert VariableMask().script(script) == "export A=[hidden]\nexport B=[hidden]\necho 'done'"

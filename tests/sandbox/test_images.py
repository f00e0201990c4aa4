from runner.config.schema.limits import Limits
from runner.sandbox.base import Recipe
from runner.sandbox.docker import DockerSandbox
from runner.sandbox.layers import LayerCache


def test_a_dockerfile_gets_system_packages_and_the_bytecode_that_it_lacks(docker, shared_home, tmp_path):
    stripping = "find /usr -name 'argparse.*.pyc' -delete && echo ours >/mark"
    (tmp_path / "Dockerfile").write_text(f"FROM {docker.base_image}\nRUN {stripping}\n")
    layers = LayerCache(DockerSandbox(dockerfile=tmp_path / "Dockerfile"), shared_home, Limits())
    with layers.open([layers.get(Recipe("env", "", system_packages=("hello",)))]) as session:
        done = session.run("cat /mark; hello; find /usr -name 'argparse.*.pyc' | wc -l", 60)
    assert done.output == "ours\nHello, world!\n1\n"

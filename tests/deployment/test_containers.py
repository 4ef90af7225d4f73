"""The image, the Compose file and the Kubernetes manifests, as far as they can be tried without a container engine."""

import asyncio
import json
import re
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from gateway import cli
from tests.deployment.programs import output_of
from tests.deployment.shipped import CONFIG, GATEWAY_CONFIGS, MANIFESTS, read, replaced
from tests.support.requests import ROOT, bearer, oversized

DOCKERFILE = (ROOT / "Dockerfile").read_text(encoding="utf-8")
HEALTH_CHECK, COMMAND = (json.loads(command) for command in re.findall(r"CMD (\[.*\])", DOCKERFILE))
SERVE = cli.parser().parse_args(COMMAND)
CONFIG_FOLDER = str(Path(SERVE.config).parent)
STATE_FOLDER = re.search(r"GATEWAY_STATE_DIR=(\S+)", DOCKERFILE)[1]
PROXY_PORT, ADMIN_PORT = (int(address.removeprefix("0.0.0.0:")) for address in (SERVE.listen, SERVE.admin_listen))
SERVICES = yaml.safe_load(read("compose/compose.yaml"))["services"]
POD = MANIFESTS["Deployment", "gateway"]["spec"]["template"]["spec"]
[CONTAINER] = POD["containers"]


def shutdown_seconds(name):
    return yaml.safe_load(GATEWAY_CONFIGS[name])["server"]["shutdown_seconds"]


def bind_mounts(service):
    """The path in the container of each file or folder of the repository."""
    mounts = [volume.split(":") for volume in service["volumes"] if volume.startswith(".")]
    return {target: CONFIG / "compose" / source for source, target, _ in mounts}


@pytest.mark.parametrize("name", GATEWAY_CONFIGS)
def test_each_shipped_config_passes_check(name, tmp_path):
    (tmp_path / "gateway.yaml").write_text(GATEWAY_CONFIGS[name], encoding="utf-8")
    assert cli.main(["check", str(tmp_path / "gateway.yaml")]) == 0


def test_the_build_context_holds_what_the_image_copies():
    copied = {source for line in re.findall(r"^COPY (?!--)(.*) \S+$", DOCKERFILE, re.M) for source in line.split()}
    assert copied == set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(encoding="utf-8"), re.M))
    assert all((ROOT / source).exists() for source in copied)


async def test_the_images_config_serves_and_its_health_check_follows_the_process(spawn, upstream):
    source = re.search(rf"^COPY (\S+) {SERVE.config}$", DOCKERFILE, re.M)[1]
    served = await spawn(ROOT / source, "--upstream", upstream.url)
    script = replaced(HEALTH_CHECK[-1], {f"127.0.0.1:{ADMIN_PORT}": served.admin_url.removeprefix("http://")})

    async def health():
        return await (await asyncio.create_subprocess_exec(sys.executable, "-c", script)).wait()

    assert (await served.send(oversized())).headers["x-budget-outcome"] == "trimmed"
    assert await health() == 0
    served.process.terminate()
    assert await served.process.wait() == 0
    assert await health() == 1


def test_compose_reads_its_file():
    output_of("docker-compose", "--file", CONFIG / "compose/compose.yaml", "config", "--quiet")


def test_compose_publishes_only_on_localhost_unless_asked():
    ports = [port for service in SERVICES.values() for port in service.get("ports", ())]
    others = [port for port in ports if not port.startswith("127.0.0.1:")]
    assert others == [f"${{GATEWAY_HOST:-127.0.0.1}}:{PROXY_PORT}:{PROXY_PORT}"]


def test_compose_mounts_each_file_where_it_is_looked_for():
    assert all(path.exists() for service in SERVICES.values() for path in bind_mounts(service).values())
    assert (bind_mounts(SERVICES["gateway"])[CONFIG_FOLDER] / Path(SERVE.config).name).is_file()
    [provider] = yaml.safe_load(read("grafana/provisioning/dashboards/gateway.yaml"))["providers"]
    home = SERVICES["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    assert home in bind_mounts(SERVICES["grafana"])
    assert str(Path(home).parent) == provider["options"]["path"]


def test_the_images_user_has_a_place_to_write_that_compose_keeps():
    user = re.search(r"^USER (\d+):", DOCKERFILE, re.M)[1]
    assert re.search(rf"^RUN install -d -o {user} .* {STATE_FOLDER}\nVOLUME {STATE_FOLDER}$", DOCKERFILE, re.M)
    assert f"state:{STATE_FOLDER}" in SERVICES["gateway"]["volumes"]


def test_prometheus_reads_the_files_that_compose_mounts(tmp_path):
    for target, source in bind_mounts(SERVICES["prometheus"]).items():
        shutil.copy(source, tmp_path / Path(target).name)
    output_of("promtool", "check", "config", tmp_path / "prometheus.yml")


def test_a_stopping_container_has_time_to_drain():
    assert int(SERVICES["gateway"]["stop_grace_period"].removesuffix("s")) > shutdown_seconds("compose")
    pause = CONTAINER["lifecycle"]["preStop"]["sleep"]["seconds"]
    assert POD["terminationGracePeriodSeconds"] > pause + shutdown_seconds("kubernetes")


def test_kustomize_builds_every_manifest_but_the_secret():
    built = yaml.safe_load_all(output_of("kubectl", "kustomize", CONFIG / "kubernetes"))
    names = {(manifest["kind"], manifest["metadata"]["name"]) for manifest in built}
    assert MANIFESTS.keys() - names == {("Secret", "gateway"), ("Kustomization", None)}


def test_the_pod_agrees_with_the_image():
    ports = {port["name"]: port["containerPort"] for port in CONTAINER["ports"]}
    assert ports == {"proxy": PROXY_PORT, "admin": ADMIN_PORT}
    assert CONTAINER["volumeMounts"] == [
        {"name": "config", "mountPath": CONFIG_FOLDER, "readOnly": True},
        {"name": "state", "mountPath": STATE_FOLDER},
        {"name": "tmp", "mountPath": "/tmp"},
    ]
    assert re.search(r"^USER [1-9]\d*:", DOCKERFILE, re.M), "runAsNonRoot needs a numeric user"


def test_the_admin_port_is_private():
    assert [port["targetPort"] for port in MANIFESTS["Service", "gateway"]["spec"]["ports"]] == ["proxy"]
    rules = MANIFESTS["NetworkPolicy", "gateway"]["spec"]["ingress"]
    assert [rule["ports"] for rule in rules if not rule.get("from")] == [[{"port": PROXY_PORT}]]


async def test_the_pods_config_starts_with_its_secret_and_answers_its_probes(
    start_redis, spawn, upstream, monkeypatch, http
):
    for variable in MANIFESTS["Secret", "gateway"]["stringData"]:
        monkeypatch.setenv(variable, "secret")
    store, _ = await start_redis("--requirepass", "secret")
    config = yaml.safe_load(replaced(GATEWAY_CONFIGS["kubernetes"], {"redis://valkey:6379": store}))
    served = await spawn(config, "--upstream", upstream.url)
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        async with http.get(served.admin_url + CONTAINER[probe]["httpGet"]["path"]) as answer:
            assert answer.status == 200
    assert (await served.send(oversized(), headers=bearer("any"))).status == 401

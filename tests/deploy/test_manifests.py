"""The unit, the Compose file and the Kubernetes manifests, as far as no engine is needed."""

import re
import subprocess
from dataclasses import dataclass

import grpc
import kubernetes_validate
import pytest
import yaml

from harness import api
from harness.client import Client
from harness.model import answer
from harness.paths import GROKD, REAL_CLI, ROOT

DEPLOY = ROOT / "deploy"
TOKEN = "0123456789abcdef"
SECRETS = {"xai_api_key": "key-from-a-file\n", "tokens": f"ci {TOKEN}\n", "database_url": ""}


@dataclass
class Deployment:
    variables: dict[str, str]
    secret_files: list[str]
    grace_seconds: int


def load(name):
    return yaml.safe_load((DEPLOY / name).read_text())


def variables_in(name):
    return dict(re.findall(r"(GROKD_\w+)=(\S+)", (DEPLOY / name).read_text()))


def systemd():
    grace = re.search(r"TimeoutStopSec=(\d+)\n", (DEPLOY / "grokd.service").read_text())[1]
    return Deployment(variables_in("grokd.service"), ["/etc/grokd/xai_api_key"], int(grace))


def compose(file="compose.yaml", name="grokd"):
    service = load(file)["services"][name]
    return Deployment(
        variables_in("Dockerfile") | service["environment"],
        [f"/run/secrets/{name}" for name in service["secrets"]],
        int(service["stop_grace_period"].removesuffix("s")),
    )


def compose_cluster():
    return compose("compose.cluster.yaml", "two")


def patched(base, patch):
    """A strategic merge, for lists whose entries have names."""
    if isinstance(patch, list):
        by_name = [{entry["name"]: entry for entry in entries} for entries in (base or [], patch)]
        return list(patched(*by_name).values())
    if not isinstance(patch, dict) or base is None:
        return patch
    merged = base | {key: patched(base.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in merged.items() if value is not None}


def several_pods():
    (patch,) = load("kubernetes-cluster/kustomization.yaml")["patches"]
    return patched(load("kubernetes/statefulset.yaml"), load(f"kubernetes-cluster/{patch['path']}"))


def kubernetes_cluster():
    return kubernetes(several_pods())


def kubernetes(manifest=None):
    pod = (manifest or load("kubernetes/statefulset.yaml"))["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    return Deployment(
        variables_in("Dockerfile") | {entry["name"]: entry["value"] for entry in container["env"]},
        [f"{mounts['secrets']}/{name}" for name in SECRETS],
        pod["terminationGracePeriodSeconds"],
    )


each_deployment = pytest.mark.parametrize(
    "describe", [systemd, compose, kubernetes, compose_cluster, kubernetes_cluster]
)


@each_deployment
def test_a_drain_ends_before_the_service_is_killed(describe):
    deployment = describe()
    drain_seconds = int(deployment.variables["GROKD_DRAIN_TIMEOUT"].removesuffix("s"))

    assert deployment.grace_seconds >= drain_seconds + 10


@each_deployment
def test_a_container_drains_and_the_unit_hands_over(describe):
    expected = None if describe is systemd else "drain"

    assert describe().variables.get("GROKD_ON_SHUTDOWN") == expected


def test_the_image_drains_by_itself():
    assert variables_in("Dockerfile")["GROKD_ON_SHUTDOWN"] == "drain"


def test_the_unit_signals_the_service_alone():
    assert "\nKillMode=process\n" in (DEPLOY / "grokd.service").read_text()


@each_deployment
def test_its_settings_run_a_turn_over_tcp_with_the_key_from_a_file(
    describe, launch, model, root, postgres
):
    deployment = describe()
    secrets = SECRETS | {"database_url": postgres.new_database()}
    (root / "workspace").mkdir()
    for file in (root / name.lstrip("/") for name in deployment.secret_files):
        # Behind a link, as Kubernetes lays them out.
        (file.parent / "..data").mkdir(parents=True, exist_ok=True)
        (file.parent / "..data" / file.name).write_text(secrets[file.name])
        file.symlink_to(f"..data/{file.name}")
    environment = model.environment(root / "home")
    del environment["XAI_API_KEY"]
    for name, value in deployment.variables.items():
        environment[name] = f"{root}{value}" if value.startswith("/") else value
    model.script(answer("Done."))

    service = launch(environment, grok=REAL_CLI, listen="127.0.0.1:0")
    token = TOKEN if "GROKD_TOKENS_FILE" in environment else service.token()
    with grpc.insecure_channel(service.address) as channel:
        health = Client(channel).Check()
        turn = Client(channel, token).Run(prompt="Hi", cwd=str(root / "workspace"))

    assert health.status == health.SERVING
    assert (turn.state, turn.result) == (api.TURN_STATE_SUCCEEDED, "Done.")
    assert len(service.ListHosts().hosts) == describe.__name__.count("cluster")


@each_deployment
def test_each_variable_is_a_flag(describe):
    flags = re.findall(
        r"--(\w+) \(", subprocess.run([GROKD, "--help"], capture_output=True, text=True).stdout
    )

    # The address is for grokctl.
    assert set(describe().variables) - {f"GROKD_{flag.upper()}" for flag in flags} <= {
        "GROKD_ADDRESS"
    }


@pytest.mark.parametrize("name", load("kubernetes/kustomization.yaml")["resources"])
def test_a_manifest_fits_the_kubernetes_schema(name):
    kubernetes_validate.validate(load(f"kubernetes/{name}"), "1.34", strict=True)


def test_the_manifest_for_several_pods_fits_the_kubernetes_schema():
    kubernetes_validate.validate(several_pods(), "1.34", strict=True)


def test_the_hosts_in_compose_share_no_name_port_or_data_directory():
    one, two = (load("compose.cluster.yaml")["services"][name] for name in ("one", "two"))

    assert one["hostname"] != two["hostname"] and one["ports"] != two["ports"]
    assert set(one["volumes"]) & set(two["volumes"]) == {"workspace:/workspace"}

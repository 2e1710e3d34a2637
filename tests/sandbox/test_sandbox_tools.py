"""A project for each ordinary tool, with its dependency on a server in the test's own network."""

import base64
import functools
import hashlib
import io
import json
import shlex
import shutil
import tarfile
import zipfile
from http.server import SimpleHTTPRequestHandler

import pytest

from harness.internet import PUBLIC
from harness.machine import IS_ROOT, UNDONE

URL = "https://registry.test"


def tar(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()


def zip_of(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


class Files(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.fixture
def publish(machine):
    """Puts files on https://registry.test, whose CA the operator has given the service."""
    site = machine.root / "site"
    machine.internet.names["registry.test"] = [PUBLIC]
    machine.internet.serve(functools.partial(Files, directory=site), PUBLIC, 443, "registry.test")
    names = ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO"]
    machine.start(dict.fromkeys(names, str(machine.internet.ca)))

    def publish(files):
        for name, data in files.items():
            (site / name).parent.mkdir(parents=True, exist_ok=True)
            (site / name).write_bytes(data if isinstance(data, bytes) else data.encode())

    yield publish
    assert machine.notices(UNDONE) == []


def test_make(machine):
    machine.turn(r"""
        echo 'int main(){}' > main.c
        printf 'all: main\n\tinstall -Dpm 755 main ~/bin/main\n' > Makefile; make -j2 -O; ~/bin/main
        tar czf ~/all.tgz .; mkdir copy; tar xpf ~/all.tgz -C copy; cp -a copy $TMPDIR; copy/main
        mv $TMPDIR/copy/main ~/moved; ~/moved
    """)


def test_npm(machine, publish):
    manifest = {"name": "dep", "version": "1.0.0", "bin": {"dep": "index.js"}}
    program = "#!/usr/bin/env node\nconsole.log('from dep', os.userInfo().homedir)"
    package = tar(
        {
            "package/package.json": json.dumps(manifest),
            "package/index.js": program.replace("os.", "require('os')."),
        }
    )
    digest = base64.b64encode(hashlib.sha512(package).digest()).decode()
    dist = {"tarball": f"{URL}/dep.tgz", "integrity": f"sha512-{digest}"}
    versions = {"dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest | {"dist": dist}}}
    publish({"dep": json.dumps({"name": "dep", **versions}), "dep.tgz": package})

    machine.turn(f"""
        echo '{{"scripts": {{"test": "dep"}}}}' > package.json
        export npm_config_globalconfig=/dev/null npm_config_update_notifier=false
        npm install --registry {URL} --no-audit --fetch-retries 0 dep
        npm test | grep "from dep $HOME"; test -d ~/.npm/_cacache
    """)


def test_pip(machine, publish):
    wheel = {
        "dep.py": "",
        "dep-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: dep\nVersion: 1\n",
        "dep-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        "dep-1.dist-info/RECORD": "",
    }
    publish({"dep/dep-1-py3-none-any.whl": zip_of(wheel)})

    machine.turn(f"""
        export PIP_INDEX_URL={URL} PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_CONFIG_FILE=/dev/null
        python3 -m venv --without-pip --system-site-packages .venv
        .venv/bin/python -m pip install dep; .venv/bin/python -c 'import dep'
        python3 -m pip install --user --break-system-packages dep; python3 -c 'import dep'
    """)


def test_cargo(machine, publish):
    manifest = '[package]\nname = "dep"\nversion = "1.0.0"\n'
    crate = tar({"dep-1.0.0/Cargo.toml": manifest, "dep-1.0.0/src/lib.rs": "pub fn f() {}"})
    publish({"dep.crate": crate})
    # Cargo finds this above the checkout.
    machine.sh("echo 'registry.token = \"s3cret\"' > ~/.cargo/config.toml")
    entry = {"name": "dep", "vers": "1.0.0", "deps": [], "features": {}}
    entry["cksum"] = hashlib.sha256(crate).hexdigest()
    publish({"config.json": json.dumps({"dl": URL + "/{crate}.crate"})})
    publish({"3/d/dep": json.dumps(entry)})

    machine.turn(f"""
        export CARGO_REGISTRIES_TEST_INDEX=sparse+{URL}/ CARGO_HTTP_CAINFO=$SSL_CERT_FILE
        export CARGO_UNSTABLE_SPARSE_REGISTRY=true RUSTC_BOOTSTRAP=1  # For Debian 12's Cargo.
        cargo new app; cd app; echo 'dep = {{ version = "1", registry = "test" }}' >> Cargo.toml
        echo 'fn main() {{ dep::f() }}' > src/main.rs; cargo run; test -d ~/.cargo/registry
    """)


def test_go(machine, publish):
    module = "module example.test/dep\n"
    source = {"go.mod": module, "dep.go": "package dep\nfunc F() {}"}
    archive = zip_of({f"example.test/dep@v1.0.0/{name}": text for name, text in source.items()})
    folder = "example.test/dep/@v"
    publish({f"{folder}/v1.0.0.zip": archive, f"{folder}/v1.0.0.mod": module})
    publish({f"{folder}/v1.0.0.info": '{"Version": "v1.0.0"}', f"{folder}/list": "v1.0.0\n"})

    machine.turn(f"""
        export GOPROXY={URL} GOSUMDB=off
        go mod init app; go get example.test/dep@v1.0.0
        echo 'package main; import "example.test/dep"; func main() {{ dep.F() }}' > main.go
        go run -gcflags='all=-N -l' .
    """)


def test_git_over_https(machine, publish):
    machine.sh(
        "git clone -q --bare . ../../site/one.git; git -C ../../site/one.git update-server-info"
    )
    machine.turn(f"git clone {URL}/one.git copy; grep one copy/file")


@pytest.mark.skipif(not IS_ROOT, reason="only root can lay out /etc")
def test_ssh_scp_and_git_over_ssh(machine):
    dropbear = shutil.which("dropbear", path="/usr/sbin:/usr/bin")
    key = machine.sh("""
        ssh-keygen -qt ed25519 -N '' -f ~/.ssh/deploy; cp ~/.ssh/deploy.pub ~/.ssh/authorized_keys
        dropbearkey -t ed25519 -f ~/.ssh/host >&2; git init -q --bare ~/remote.git
        cat ~/.ssh/deploy
    """)
    machine.internet.names["git.test"] = [PUBLIC]
    serve = f"exec {dropbear} -FEs -r ~/.ssh/host -P /dev/null -p {PUBLIC}:2222 2>&1"
    server = machine.spawn("sh", "-c", serve, within=machine.internet.world.within)
    assert "Not backgrounding" in server.stdout.readline()
    config = "Host git.test\nPort 2222\nStrictHostKeyChecking accept-new"

    machine.turn(f"""
        mkdir -m 700 ~/.ssh; echo {shlex.quote(key)} > ~/.ssh/id_ed25519; chmod 600 ~/.ssh/*
        echo '{config}' > ~/.ssh/config; chmod 600 ~/.ssh/*
        ssh -G git.test | grep 'connecttimeout 77'
        ssh git.test echo hi | grep hi; test -s ~/.ssh/known_hosts
        scp -O file git.test:copied; git push git.test:remote.git main
        eval $(ssh-agent); ssh-add; ssh-add -l | grep ED25519; ssh-agent -k
    """)

    assert machine.sh("cat ~/copied; git -C ~/remote.git log --format=%s main") == "one\none\n"


@pytest.mark.skipif(not IS_ROOT, reason="only root can lay out /etc")
def test_the_hosts_resolver_is_found_through_its_link(machine):
    machine.internet.names["name.test"] = [PUBLIC]
    machine.turn(
        f"getent ahostsv4 name.test | grep {PUBLIC}", network={"mode": "NETWORK_MODE_HOST"}
    )


def test_terminals_shared_memory_and_process_lists(machine):
    machine.turn("""
        script -qec tty /dev/null </dev/null | grep /dev/pts/
        python3 -c 'import multiprocessing as m; assert m.Pool(2).map(abs, [-1]) == [1]'
        sleep 99 & ps -e | grep sleep; renice -n 1 $!; taskset -p 1 $!; kill $!
        diff <(echo a) /dev/stdin <<< a; ls /etc | grep passwd; grep -c . /proc/cpuinfo /proc/mounts
    """)

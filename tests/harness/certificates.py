"""Certificates for tests of TLS."""

import subprocess
from pathlib import Path


def make_certificate(directory: Path, name: str, issuer: str | None = None) -> None:
    """Writes NAME.pem and NAME.key: a CA's or, with `issuer`, those of 127.0.0.1 and NAME.test."""
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    command += f" -subj /CN={name} -keyout {name}.key -out {name}.pem"
    if issuer:
        command += f" -CA {issuer}.pem -CAkey {issuer}.key -addext subjectAltName=IP:127.0.0.1"
        command += f",DNS:{name}.test -addext basicConstraints=CA:FALSE"
    subprocess.run(command.split(), cwd=directory, check=True, capture_output=True)

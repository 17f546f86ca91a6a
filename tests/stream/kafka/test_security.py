"""A broker with TLS, mutual TLS, SASL and ACLs, and certificates that are made here."""

import logging
import shutil
import subprocess
from contextlib import closing
from types import SimpleNamespace

import pytest
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourceType,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from stream.errors import SwingError
from stream.kafka import clients, topics
from stream.settings import load_settings
from tests.broker import Broker, free_port
from tests.forked import ForkedFleet
from tests.workers import QUICK, eventually, produce

PASSWORD, KEY_PASSWORD = "correct-horse", "battery-staple"
DOCUMENTED_ACLS = [
    (ResourceType.TOPIC, "impressions", "LITERAL", "READ"),
    (ResourceType.TOPIC, "clicks", "LITERAL", "READ"),
    (ResourceType.TOPIC, "swing.", "PREFIXED", "READ"),
    (ResourceType.TOPIC, "swing.", "PREFIXED", "WRITE"),
    (ResourceType.GROUP, "swing.", "PREFIXED", "READ"),
    (ResourceType.TRANSACTIONAL_ID, "swing.", "PREFIXED", "WRITE"),
]


def make_certificates(folder):
    def openssl(arguments):
        subprocess.run(["openssl", *arguments.split()], cwd=folder, check=True, capture_output=True)

    new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -days 2"
    signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE"
    for name in ("ca", "stranger"):
        openssl(f"{new} -nodes -subj /CN={name} -keyout {name}.key -out {name}.pem -addext keyUsage=keyCertSign")
    openssl(
        f"{new} {signed} -nodes -subj /CN=broker -keyout broker.key -out broker.pem -addext subjectAltName=IP:127.0.0.1"
    )
    openssl(f"{new} {signed} -passout pass:{KEY_PASSWORD} -subj /CN=client -keyout client.key -out client.pem")
    (folder / "broker.store").write_text((folder / "broker.key").read_text() + (folder / "broker.pem").read_text())


@pytest.fixture(scope="module")
def secure(java, tmp_path_factory):
    if not shutil.which("openssl"):
        pytest.skip("making certificates needs openssl")
    folder = tmp_path_factory.mktemp("secure")
    make_certificates(folder)
    (folder / "password").write_text(PASSWORD + "\n")
    ports = {name: free_port() for name in ("PLAINTEXT", "CONTROLLER", "SSL", "SASL_SSL")}
    modules = "org.apache.kafka.common.security"
    overrides = [
        "listeners=" + ",".join(f"{name}://127.0.0.1:{port}" for name, port in ports.items()),
        "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL",
        *(f"ssl.{store}.type=PEM" for store in ("keystore", "truststore")),
        f"ssl.keystore.location={folder}/broker.store",
        f"ssl.truststore.location={folder}/ca.pem",
        "listener.name.ssl.ssl.client.auth=required",
        "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        f"listener.name.sasl_ssl.plain.sasl.jaas.config={modules}.plain.PlainLoginModule required "
        f'user_swing="{PASSWORD}";',
        *(
            f"listener.name.sasl_ssl.scram-sha-{bits}.sasl.jaas.config={modules}.scram.ScramLoginModule required;"
            for bits in (256, 512)
        ),
        "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users=User:ANONYMOUS;User:CN=client",
    ]
    with Broker(folder, overrides, ports["PLAINTEXT"], ports["CONTROLLER"]) as broker:
        owner = load_settings(flags={"kafka.brokers": broker.address}, environ={}).kafka
        topics.create_missing(owner, topics.source_topics(owner) + topics.own_topics(owner))
        with closing(clients.admin(owner)) as admin:
            for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
                admin.alter_user_scram_credentials([UserScramCredentialUpsertion("swing", mechanism, PASSWORD)])
            admin.create_acls([allow(*acl) for acl in DOCUMENTED_ACLS])
        tls = {"SWING_KAFKA_TLS_CA_FILE": str(folder / "ca.pem")}
        mutual = tls | {
            "SWING_KAFKA_BROKERS": f"127.0.0.1:{ports['SSL']}",
            "SWING_KAFKA_TLS_CERT_FILE": str(folder / "client.pem"),
            "SWING_KAFKA_TLS_KEY_FILE": str(folder / "client.key"),
            "SWING_KAFKA_TLS_KEY_PASSWORD": KEY_PASSWORD,
        }
        sasl = tls | {
            "SWING_KAFKA_BROKERS": f"127.0.0.1:{ports['SASL_SSL']}",
            "SWING_KAFKA_SASL_MECHANISM": "SCRAM-SHA-512",
            "SWING_KAFKA_SASL_USERNAME": "swing",
            "SWING_KAFKA_SASL_PASSWORD_FILE": str(folder / "password"),
        }
        yield SimpleNamespace(folder=folder, owner=owner, mutual=mutual, sasl=sasl)


def allow(kind, name, pattern, operation):
    resource = ResourcePattern(kind, name, ACLResourcePatternType[pattern])
    return ACL("User:swing", "*", ACLOperation[operation], ACLPermissionType.ALLOW, resource)


def connect(environment):
    return topics.partition_counts(load_settings(environ=environment).kafka, ["clicks"])


def test_mutual_tls_with_an_encrypted_key(secure):
    assert connect(secure.mutual) == {"clicks": 4}
    with pytest.raises(SwingError, match="password is wrong"):
        connect(secure.mutual | {"SWING_KAFKA_TLS_KEY_PASSWORD": "other"})


@pytest.mark.parametrize("mechanism", ["plain", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_each_sasl_mechanism(secure, mechanism):
    assert connect(secure.sasl | {"SWING_KAFKA_SASL_MECHANISM": mechanism}) == {"clicks": 4}


def test_a_broker_is_refused_unless_its_certificate_is_trusted_and_names_it(secure, monkeypatch):
    monkeypatch.setattr(clients, "CONNECT_TIMEOUT_MS", 1500)
    by_name = secure.mutual["SWING_KAFKA_BROKERS"].replace("127.0.0.1", "localhost")
    for change in ({"SWING_KAFKA_TLS_CA_FILE": str(secure.folder / "stranger.pem")}, {"SWING_KAFKA_BROKERS": by_name}):
        with pytest.raises(SwingError, match="certificate verify failed"):
            connect(secure.mutual | change)


def test_a_worker_needs_only_the_documented_acls_and_logs_no_secret(secure, tmp_path):
    produce(secure.owner, "impressions", [b'{"request_id": "r", "ts": 1700000000, "ads": [{"id": "a"}]}', b"junk"])
    produce(secure.owner, "clicks", [b'{"request_id": "r", "ts": 1700000001, "ad_id": "a", "price": 2}'])
    with ForkedFleet(secure.sasl | QUICK | {"SWING_KAFKA_METRICS_PORT": "0"}, tmp_path) as fleet:
        fleet.start()
        refused = fleet.start({"SWING_KAFKA_SASL_PASSWORD_FILE": "", "SWING_KAFKA_SASL_PASSWORD": PASSWORD + "!"})
        fleet.reaches((1, 1, 2, {"invalid_json": 1}))
        assert "Authentication" in eventually(lambda: refused.events("retrying"))[0]["message"]
        assert PASSWORD not in fleet.logs() + refused.get("/healthz")[1]


def test_a_refused_login_is_not_hidden_by_the_timeout_of_the_last_attempt():
    failure = clients._LastFailure()
    for cause in ("SaslAuthenticationFailedError", "socket disconnected", "[Error 7] RequestTimedOutError"):
        failure.emit(logging.makeLogRecord({"msg": "Bootstrap connection to %s failed: %s", "args": ("broker", cause)}))
    assert failure.cause == "SaslAuthenticationFailedError"

"""S3 as most users have it: rights on a prefix, inputs that cannot be listed, and public buckets."""

import os
import sys
import threading
import urllib.error
import urllib.parse
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import s3fs

import omistrata
from omistrata import InputError
from tests.conftest import cli

DENIED = b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"


@pytest.fixture
def restricted(s3, cohort, monkeypatch):
    """The test's bucket behind a policy: anything under mine/, and only reading under given/. Yields the requests."""
    store, requests = os.environ["AWS_ENDPOINT_URL"], []
    for name in ("rna.tsv", "clinical.tsv"):
        s3fs.S3FileSystem().pipe_file(f"bucket/given/{name}", (cohort / name).read_bytes(), ACL="public-read")

    class Policy(BaseHTTPRequestHandler):
        def answer(self):
            url = urllib.parse.urlsplit(self.path)
            key = url.path.removeprefix("/bucket").strip("/")
            listed = urllib.parse.parse_qs(url.query).get("prefix", [""])[0]
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or None
            requests.append(dict(self.headers))
            status, headers, data = 403, {"Content-Length": len(DENIED)}, DENIED
            if (key or listed).startswith("mine/") or (key.startswith("given/") and self.command in ("GET", "HEAD")):
                sent = {name: value for name, value in self.headers.items() if name != "Expect"}
                sent.setdefault("Content-Type", "application/octet-stream")  # or urllib calls it a form
                try:
                    reply = urllib.request.urlopen(
                        urllib.request.Request(store + self.path, body, sent, method=self.command)
                    )
                except urllib.error.HTTPError as refusal:
                    reply = refusal
                if reply.status != 404 or not key.startswith("given/"):  # without a listing, missing is denied
                    status, headers, data = reply.status, reply.headers, reply.read()
            self.send_response_only(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else data)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer
        protocol_version = "HTTP/1.1"

    with ThreadingHTTPServer(("127.0.0.1", 0), Policy) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        s3fs.S3FileSystem.clear_instance_cache()
        yield requests
        server.shutdown()


def given(study):
    return study | {"omics": {"rna": "s3://bucket/given/rna.tsv"}, "clinical": "s3://bucket/given/clinical.tsv"}


def test_a_run_needs_only_its_prefix_and_to_read_its_inputs(restricted, study):
    results = omistrata.run(given(study), "s3://bucket/mine/run", engine="local")
    assert len(results.predict("subtype", given(study)["omics"])) == 120
    with pytest.raises(InputError, match="Access Denied"):
        omistrata.run(given(study), "s3://bucket/theirs/run")


def test_a_public_bucket_is_read_without_credentials(restricted, study, tmp_path, monkeypatch):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "study.yaml").write_text(omistrata.Study.read(given(study)).model_dump_json(exclude_defaults=True))
    done = cli("check", tmp_path / "study.yaml")
    assert done.returncode == 0 and "120 patients" in done.stdout, done.stderr
    assert restricted and not any("Authorization" in headers for headers in restricted)


@pytest.mark.parametrize(("address", "package"), [("gs://bucket/rna.tsv", "gcsfs"), ("az://bucket/rna.tsv", "adlfs")])
def test_another_store_names_its_package(address, package, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)  # as if it were not installed
    with pytest.raises(InputError, match=package):
        omistrata.read_omics(address)

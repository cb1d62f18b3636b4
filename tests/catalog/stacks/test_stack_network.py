"""The block on the network, tried against a server of the test's own."""

import _socket
import http.client
import socket

import pytest


@pytest.fixture
def server():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        listening.setblocking(False)
        yield listening


def connect(address):
    with socket.socket() as client:
        client.connect(address)


def connect_ex(address):
    with socket.socket() as client:
        client.connect_ex(address)


def request(address):
    http.client.HTTPConnection(*address, timeout=2).request("GET", "/")


def load_weights(address):
    import torch

    torch.hub.load_state_dict_from_url("http://{}:{}/weights.pt".format(*address))


@pytest.mark.parametrize("reach", [connect, connect_ex, request, load_weights])
def test_nothing_reaches_the_server(reach, server, refused, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with pytest.raises(OSError, match="no network"):
        reach(server.getsockname())
    with pytest.raises(BlockingIOError):
        server.accept()
    assert len(refused) == 1
    refused.clear()


def test_the_server_would_have_answered(server):
    server.settimeout(2)
    with socket.socket() as client:
        _socket.socket.connect(client, server.getsockname())
        connection, peer = server.accept()
        connection.close()
        assert peer == client.getsockname()


def test_the_hub_is_offline():
    from huggingface_hub import constants

    assert constants.HF_HUB_OFFLINE

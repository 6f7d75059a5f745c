import pytest


@pytest.fixture
def site(client, owner):
    client.force_login(owner.user)
    return client

import pytest

from tests.caps.refunds import REFUNDS, SMALL
from tests.caps.world import World


@pytest.fixture
def world():
    return World()


@pytest.fixture
def worker(world):
    return world.grant(REFUNDS).delegate([SMALL])

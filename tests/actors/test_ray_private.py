"""What omistrata relies on in Ray beyond its promises still holds. No Ray is started."""

import inspect

from omistrata.actors.on_ray import private as ray_private


def test_the_start_that_is_patched_is_still_there():
    from ray._private import node, ray_constants

    start = node.Node.start_api_server
    with ray_private.loopback_start():
        assert node.Node.start_api_server is not start and not ray_constants.ENABLE_RAY_CLUSTER
    assert node.Node.start_api_server is start


def test_the_slow_callback_is_still_one_of_the_trainers():
    trainer = ray_private.trainer_class()
    assert ray_private.SLOW_CALLBACK in inspect.getsource(trainer.__base__._create_default_callbacks)


def test_the_wait_for_workers_reaches_the_controller():
    from ray.train.v2._internal import constants

    assert ray_private.WORKER_START_TIMEOUT in constants.ENV_VARS_TO_PROPAGATE

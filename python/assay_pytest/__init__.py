"""The options of `pytest --assay`. pytest loads this in every run, so it imports nothing heavy."""

import pytest

_NAME = "assay-simulation"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("assay", "checking kernels with no GPU")
    group.addoption(
        "--assay", action="store_true", help="run the tests with assay's simulator as their GPU"
    )
    group.addoption(
        "--assay-arch", metavar="ARCH", help="the GPU that it stands for, such as sm_80"
    )
    group.addoption(
        "--assay-steps",
        metavar="N",
        type=int,
        help="the instructions, counted once for a warp, that one launch may take",
    )
    group.addoption(
        "--assay-strict", action="store_true", help="fail the run if a test could not be checked"
    )


def _start(config: pytest.Config, options: object) -> None:
    if getattr(options, "assay", False) and not config.pluginmanager.has_plugin(_NAME):
        from assay.simulation.plugin import Plugin

        config.pluginmanager.register(Plugin(config, options), _NAME)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Libraries ask for the device when they are imported, which a conftest may do."""
    _start(early_config, early_config.known_args_namespace)


def pytest_configure(config: pytest.Config) -> None:
    _start(config, config.option)

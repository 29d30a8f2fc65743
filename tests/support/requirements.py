"""Tests that need something which a machine may lack."""

import os

import pytest


def missing(what):
    """CI sets YKREPLAY_TEST_ALL, so that nothing is skipped there unnoticed."""
    (pytest.fail if os.environ.get("YKREPLAY_TEST_ALL") else pytest.skip)(what)

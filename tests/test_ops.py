"""Every module of op_cases/ has a table, CASES, of differential tests against TensorFlow."""

import importlib
import pkgutil

import op_cases
import pytest

from support.oracle import LONG, QUICK

CASES = [
    pytest.param(case, id=f"{module.name}-{case.id}")
    for module in pkgutil.iter_modules(op_cases.__path__)
    for case in importlib.import_module(f"op_cases.{module.name}").CASES
]


@pytest.mark.parametrize("case", CASES)
def test_matches_tensorflow(case, long_mode):
    case.check(LONG if long_mode else QUICK)

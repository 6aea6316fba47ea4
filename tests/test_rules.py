import importlib
import pkgutil

import pytest
import samples
from checking import check

from s2s.rules import registry

FAMILIES = {
    found.name: importlib.import_module(f"samples.{found.name}").SAMPLES
    for found in pkgutil.iter_modules(samples.__path__)
}
SAMPLES = [
    pytest.param(sample, id=f"{family}-{getattr(sample.function, '__name__', 'object')}-{k}")
    for family, found in FAMILIES.items()
    for k, sample in enumerate(found)
]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("sample", SAMPLES)
def test_rule(sample):
    function, via, count, names = (
        sample.function,
        sample.via,
        len(sample.args),
        tuple(sample.kwargs),
    )
    given = (*sample.args, *sample.kwargs.values())
    fixed = tuple(v.value if isinstance(v, samples.Fixed) else None for v in given)

    def call(*varying):
        values = [a if b is None else b for a, b in zip(varying, fixed, strict=True)]
        args, kwargs = values[:count], dict(zip(names, values[count:], strict=True))
        return function(*args, **kwargs) if via is None else via(function, *args, **kwargs)

    # Each sample gets code of its own, as a user's function would have.
    call.__code__ = call.__code__.replace()
    check(call, *(None if isinstance(v, samples.Fixed) else v for v in given), **sample.options)


def test_every_rule_has_a_sample():
    registry.load_everything()
    sampled = [sample.function for found in FAMILIES.values() for sample in found]
    missing = []
    for table in (registry.PRIMITIVES, registry.COMPOSITES, registry.STEPS):
        covered = {id(table[fn]) for fn in sampled if fn in table}
        for fn, rule in table.items():
            has_derivative = getattr(rule, "form", None) not in (
                "constant",
                "unknown",
                "structural",
            )
            is_ours = getattr(rule, "__module__", "").startswith("s2s.")
            if has_derivative and is_ours and id(rule) not in covered:
                missing.append(getattr(fn, "__qualname__", None) or repr(fn))
    assert not missing, sorted(set(missing))

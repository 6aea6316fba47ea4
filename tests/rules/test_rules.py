"""Each sample of a rule against differences, and the thorough ones unoptimised and in kernels."""

import pytest
import samples
from checking import check, check_kernels, in_single_precision, is_thorough

SAMPLES = [
    pytest.param(sample, id=f"{family}-{getattr(sample.function, '__name__', 'object')}-{k}")
    for family, found in samples.by_family().items()
    for k, sample in enumerate(found)
]


def as_call(sample):
    """A function of all that varies in a sample, and its arguments."""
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
    return call, [None if isinstance(v, samples.Fixed) else v for v in given]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("sample", SAMPLES)
def test_rule(sample, request):
    call, args = as_call(sample)
    switches = [{"optimize": False}] * is_thorough(request.node.name)
    check(call, *args, switches=switches, **sample.options)


@pytest.mark.parametrize(
    "sample",
    [s for s in SAMPLES if s.values[0].options["static"] and is_thorough(f"{s.id} native")],
)
def test_rule_in_a_kernel(sample):
    pytest.importorskip("llvmlite")
    call, args = as_call(sample)
    check_kernels(call, *args)
    if sample.options["single"]:
        check_kernels(call, *in_single_precision(args), rtol=2e-4)

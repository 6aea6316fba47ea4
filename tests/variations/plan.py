"""Which variations of a sample are judged."""

import collections
import contextlib
import functools
import pickle
import warnings
import zlib
from typing import NamedTuple

import numpy as np
import samples
from checking import flat, leaves

from variations import judge, keywords, operands
from variations.calls import Call, brief, program

CODED = 5
"""How many variations of types a sample gets for one seed. Each is compiled."""


class Variation(NamedTuple):
    label: str
    call: Call
    parameter: str = ""
    is_second_order: bool = False


@functools.cache
def named_samples():
    """The samples, by the names that they have in `test_rules.py`."""
    return {
        f"{family}-{getattr(sample.function, '__name__', 'object')}-{k}": sample
        for family, found in samples.by_family().items()
        for k, sample in enumerate(found)
    }


def _generator(*key):
    return np.random.default_rng(zlib.crc32(repr(key).encode()))


@contextlib.contextmanager
def quietly():
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        yield


def _is_dealt(name, parameter, seed):
    """The samples of one function share its parameters between them."""
    function = named_samples()[name].function
    peers = [other for other, sample in named_samples().items() if sample.function is function]
    return peers[_generator(peers[0], parameter, seed).integers(len(peers))] == name


def variations(name, seed):
    sample, rng = named_samples()[name], _generator(name, seed)
    call = Call(sample.function, sample.via, sample.args, sample.kwargs)
    function, args = program(call)
    result = function(*judge.fresh(args))
    data = dict(operands.of_data(call, rng))
    found = [Variation("as it is", call), Variation("written", call.but(writes=True))]
    found += [Variation(*pair) for pair in data.items()]
    found.append(Variation("second order", call, is_second_order=True))
    for label in data:
        if label.endswith("with zeros"):
            found.append(Variation(f"second order, {label}", data[label], is_second_order=True))
    # Only rules call the helpers of s2s, with types and options that they have seen to.
    is_public = not str(getattr(call.function, "__module__", "")).startswith("s2s")
    types = list(operands.of_types(call)) if is_public else []
    found += [Variation(*types[k], "types") for k in rng.permutation(len(types))]
    options = list(keywords.of_options(call, result, rng)) if is_public else []
    dealt = {key for key in {key for key, _, _ in options} if _is_dealt(name, key, seed)}
    for k in rng.permutation(len(options)):
        if options[k][0] in dealt:
            found.append(Variation(options[k][1], options[k][2], options[k][0]))
    distinct = {}
    for variation in found:
        distinct.setdefault(_identity(variation), variation)
    return list(distinct.values())


def _identity(variation):
    call = variation.call
    arrays = [(np.asarray(a).tobytes(), np.asarray(a).strides) for a in leaves(program(call)[1])]
    return str(call), call.writes, variation.is_second_order, pickle.dumps(arrays)


class Examiner:
    """Judges the variations of one sample, and passes over those that would show nothing new."""

    def __init__(self, name, seed, is_exhaustive=False):
        self.name, self.seed, self.is_exhaustive = name, seed, is_exhaustive
        self.results = collections.defaultdict(list)

    def _is_new(self, variation, result):
        """Of a parameter's values, one is judged for each result, and one that is rejected."""
        parameter, seen = variation.parameter, self.results[variation.parameter]
        if self.is_exhaustive or not parameter:
            return True
        if parameter == "types" and result is not None:
            is_new = sum(other is not None for other in seen) < CODED
        elif parameter.endswith(" by position"):
            is_new = result is not None and not seen
        else:
            is_new = result not in seen
        if is_new:
            seen.append(result)
        return is_new

    def prepared(self, variation):
        """Makes the plain calls. Returns what judges s2s by them, or None if there is no need."""
        rng = _generator(self.name, variation.label, self.seed)
        function, args = program(variation.call)
        used = judge.fresh(args)
        try:
            value = function(*used)
        except MemoryError:
            return None
        except Exception as error:
            # A write to a result that is read-only says nothing about the rule.
            if variation.call.writes or variation.is_second_order:
                return None
            if not args or not self._is_new(variation, None):
                return None
            return functools.partial(judge.verdict_of, judge.same_error, function, args, error, rng)
        numbers = flat(judge.parts((value, used)))
        if not args or numbers.size > 10_000 or _is_undefined(variation.call):
            return None
        if not self._is_new(variation, (judge.forms(value), numbers.tobytes())):
            return None
        rtol = named_samples()[self.name].options["rtol"]
        is_single = "float32" in str(variation.call)
        comparison = judge.Comparison(function, args, rtol, rng, is_single)
        if not variation.is_second_order:
            return functools.partial(judge.verdict_of, comparison.both_modes)
        # At a kink the gradient is a convention, whose slopes mean nothing.
        if leaves(value) and comparison.slopes.is_smooth.all():
            return functools.partial(judge.verdict_of, comparison.second_order)
        return None


def _is_undefined(call):
    """Without `out`, a ufunc leaves what `where` omits as it finds it in memory."""
    kwargs = call.inner[1] if call.inner else call.kwargs
    is_ufunc = isinstance(call.function, np.ufunc) or brief(call.function) in ("outer", "clip")
    return is_ufunc and isinstance(kwargs.get("where"), np.ndarray)

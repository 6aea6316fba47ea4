"""Which variations of a sample are judged."""

import collections
import contextlib
import functools
import re
import warnings
import zlib
from typing import NamedTuple

import numpy as np
import samples
from checking import flat, leaves

from variations import differences, judge, keywords, operands
from variations.calls import Call, brief, program

# Each of these has to be compiled, so the seed picks a few. Choices that are words are all tried.
TYPES_FOR_A_SAMPLE = 4
VALUES_FOR_A_PARAMETER = 2
STOPPING = r"\w*tol|(max_?)?(iter|fun|n?fev)|limit|eps(fcn|abs|rel)"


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


@functools.cache
def _peers(function_id):
    return [name for name, sample in named_samples().items() if id(sample.function) == function_id]


def _is_dealt(name, parameter, seed):
    """The samples of a function share out its parameters. So do ufuncs, which are handled alike."""
    function = named_samples()[name].function
    peers = _peers(id(function))
    hands = len(peers)
    if isinstance(getattr(function, "__self__", function), np.ufunc):
        hands *= 20 if parameter in ("casting", "order", "subok") else 5
    return _generator(peers[0], parameter, seed).integers(hands) == peers.index(name)


def variations(name, seed):
    sample, rng = named_samples()[name], _generator(name, seed)
    call = Call(sample.function, sample.via, sample.args, sample.kwargs)
    function, args = program(call)
    result = function(*differences.fresh(args))
    data = dict(operands.of_data(call, rng))
    found = [Variation("as it is", call), *(Variation(*pair) for pair in data.items())]
    found.append(Variation("second order", call, is_second_order=True))
    for label in data:
        if label.endswith("with zeros"):
            found.append(Variation(f"second order, {label}", data[label], is_second_order=True))
    # Only rules call the helpers of s2s, with types and options that they have seen to.
    if not str(getattr(call.function, "__module__", "")).startswith("s2s"):
        types = list(operands.of_types(call))
        found += [Variation(*types[k], "types") for k in rng.permutation(len(types))]
        options = list(keywords.of_options(call, result, rng))
        for parameter, label, varied in (options[k] for k in rng.permutation(len(options))):
            if _is_dealt(name, parameter, seed):
                found.append(Variation(label, varied, parameter))
    distinct = {}
    for variation in found:
        distinct.setdefault(_identity(variation), variation)
    return list(distinct.values())


def _identity(variation):
    arrays = map(np.asarray, leaves(program(variation.call)[1]))
    data = tuple((a.tobytes(), a.strides) for a in arrays)
    return str(variation.call), variation.is_second_order, data


class Examiner:
    """Judges the variations of one sample, and passes over those that would show nothing new."""

    def __init__(self, name, seed, is_exhaustive=False):
        self.name, self.seed, self.is_exhaustive = name, seed, is_exhaustive
        self.results, self.makes_views = collections.defaultdict(list), False

    def _is_new(self, variation, result):
        """Of a parameter's values, those with new results are judged, and one that is rejected."""
        parameter, seen = variation.parameter, self.results[variation.parameter]
        if self.is_exhaustive or not parameter:
            return True
        accepted = sum(other is not None for other in seen)
        if parameter == "types" and result is not None:
            is_new = accepted < TYPES_FOR_A_SAMPLE
        elif parameter.endswith(" by position"):
            is_new = result is not None and not seen
        else:
            is_choice = variation.label.endswith("'")
            has_room = result is None or is_choice or accepted < VALUES_FOR_A_PARAMETER
            is_new = has_room and result not in seen
        if is_new:
            seen.append(result)
        return is_new

    def prepared(self, variation):
        """Makes the plain calls. Returns what judges s2s by them, or None if there is no need."""
        rng = _generator(self.name, variation.label, self.seed)
        function, args = program(variation.call)
        used = differences.fresh(args)
        if not args or _is_undefined(variation.call):
            return None
        try:
            value = function(*used)
        except Exception as error:
            return self._for_error(variation, function, args, error, rng)
        numbers = flat(judge.parts((value, used)))
        if numbers.size > 10_000:
            return None
        is_view = any(judge.views(value, used))
        if not self._is_new(variation, (judge.forms(value), numbers.tobytes(), is_view)):
            return None

        def compared(call):
            rtol = named_samples()[self.name].options["rtol"]
            return judge.Comparison(*program(call), rtol, rng, is_single="float32" in str(call))

        comparison = compared(variation.call)
        if variation.is_second_order:
            # At a kink the gradient is a convention, whose slopes mean nothing.
            if not leaves(value) or not comparison.slopes.is_smooth.all():
                return None
            return lambda: judge.verdict_of(comparison.second_order)
        checks = [comparison.both_modes]
        if _may_stop_early(variation):
            converged = compared(variations(self.name, self.seed)[0].call)
            return lambda: judge.verdict_of(lambda: comparison.as_converged(converged))
        # A function that makes a view of some operands may be taken to make one of all.
        self.makes_views |= is_view
        is_suspect = self.is_exhaustive or self.makes_views and not variation.parameter
        if (is_view or is_suspect) and _can_be_written(value, function):
            checks.append(compared(variation.call.but(writes=True)).both_modes)
        return lambda: judge.verdict_of(*checks)

    def _for_error(self, variation, function, args, error, rng):
        # A function that takes a list where NumPy wants an array misleads nobody.
        is_by_type = variation.parameter == "types" and isinstance(
            error, TypeError | AttributeError
        )
        if is_by_type or isinstance(error, MemoryError) or variation.is_second_order:
            return None
        if not self._is_new(variation, None):
            return None
        # A guess at an option may be nonsense, for which any error will do.
        expected = Exception if variation.parameter else judge.built_in_class(error)
        return lambda: judge.verdict_of(
            lambda: judge.same_error(function, args, error, expected, rng)
        )


def _may_stop_early(variation):
    module = str(getattr(variation.call.function, "__module__", ""))
    is_solver = module.startswith(("scipy.optimize", "scipy.integrate", "scipy.sparse.linalg"))
    return is_solver and re.fullmatch(STOPPING, variation.parameter.partition(" ")[0])


def _can_be_written(value, function):
    """What `np.broadcast_arrays` has stretched is writable only by a deprecated allowance."""
    arrays = [a for a in judge.parts(value) if isinstance(a, np.ndarray)]
    if any(judge.views(value, [c for c in function.__globals__.values() if type(c) is np.ndarray])):
        return False  # a constant would not be the same in the next call
    return all(a.flags.writeable and (a.flags.forc or all(a.strides)) for a in arrays)


def _is_undefined(call):
    """Without `out`, a ufunc leaves what `where` omits as it finds it in memory.

    Some of SciPy's ufuncs even write past the end of their result, so the call is never made.
    """
    kwargs = call.inner[1] if call.inner else call.kwargs
    is_ufunc = isinstance(call.function, np.ufunc) or brief(call.function) in ("outer", "clip")
    return is_ufunc and isinstance(kwargs.get("where"), np.ndarray)

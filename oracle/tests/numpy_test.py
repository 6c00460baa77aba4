"""The oracle against NumPy, on every operation and dtype. Usage: numpy_test.py PATH_TO_ASSAY

Every expected value here is NumPy's. Floats are worked in long double and rounded once, as the
oracle's are, so the two may differ by one last place and no more.
"""

import itertools
import math
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np

ASSAY = sys.argv.pop(1)
FLOATS = {"f16": np.float16, "bf16": np.float32, "f32": np.float32, "f64": np.float64}
INTEGERS = {"i32": np.int32, "i64": np.int64}
NUMBERS = FLOATS | INTEGERS
EVERY = NUMBERS | {"i1": np.bool_}
SPECIALS = [0.0, -0.0, 1.0, -1.0, np.inf, -np.inf, np.nan]

np.seterr(all="ignore")
random = np.random.default_rng(1)


def stored(values, dtype):
    result = np.asarray(values).astype(EVERY[dtype])
    if dtype != "bf16":
        return result
    fraction, exponent = np.frexp(np.asarray(values, np.longdouble))
    return np.ldexp(np.rint(fraction * 256) / 256, exponent).astype(np.float32)


def draw(dtype, *shape):
    if dtype in FLOATS:
        return stored(random.normal(0, 2, shape), dtype)
    if dtype == "i1":
        return random.random(shape) < 0.5
    return random.integers(-50, 50, shape).astype(EVERY[dtype])


def with_edges(dtype):
    """Two vectors that pair every edge value with every other, and then random ones."""
    if dtype == "i1":
        edges = [False, True]
    elif dtype in INTEGERS:
        edges = [0, 1, -1, np.iinfo(EVERY[dtype]).min, np.iinfo(EVERY[dtype]).max]
    else:
        edges = SPECIALS
    pairs = np.meshgrid(*2 * [np.array(edges, EVERY[dtype])])
    return [np.concatenate([side.ravel(), draw(dtype, 100 - side.size)]) for side in pairs]


def wide(values):
    return values.astype(np.longdouble) if values.dtype.kind == "f" else values


def divide(a, b):
    if a.dtype.kind == "f":
        return a / b
    safe = np.where((b == 0) | (b == -1), 1, b)
    return np.select([b == 0, b == -1], [-1, -a], (a - np.fmod(a, safe)) // safe)


def log_softmax(x, axis):
    shifted = x - x.max(axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def cross_entropy(logits, targets, axis):
    classes = logits.shape[axis]
    clamped = np.expand_dims(targets.clip(0, classes - 1), axis)
    picked = np.take_along_axis(log_softmax(logits, axis), clamped, axis).squeeze(axis)
    return np.where((targets >= 0) & (targets < classes), -picked, np.nan)


def scatter_add(x, indices, updates, axis):
    result = np.moveaxis(x.copy(), axis, 0)
    rows = np.moveaxis(updates, axis, 0)
    inside = (indices >= 0) & (indices < len(result))
    np.add.at(result, indices[inside], rows[inside])
    return np.moveaxis(result, 0, axis)


def layernorm(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + np.float32(0.25))


def convolve(x, w, stride, dilation, padding, groups):
    """By definition. `x` is channels × space, and `w` is filters × a group's channels × taps."""
    x = np.pad(x, [(0, 0)] + [(padding, padding)] * (x.ndim - 1))
    places = zip(x.shape[1:], w.shape[2:], strict=True)
    shape = [(n - dilation * (k - 1) - 1) // stride + 1 for n, k in places]
    result = np.zeros([len(w), *shape], x.dtype)
    for f, c, *tap in np.ndindex(*w.shape):
        seen = [
            slice(t * dilation, t * dilation + stride * (n - 1) + 1, stride)
            for t, n in zip(tap, shape, strict=True)
        ]
        channel = f // (len(w) // groups) * w.shape[1] + c
        result[f] += w[(f, c, *tap)] * x[(channel, *seen)]
    return result


def evaluate(what, inputs, count, *flags):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if "\n" in what:
            (folder / "test.tensor").write_text(what)
            what = folder / "test.tensor"
        command = [ASSAY, "eval", what, "--backend", "oracle", "--out", folder, *flags]
        for key, values in inputs.items():
            np.save(folder / f"in_{key}.npy", values)
            command += ["--input", f"{key}={folder / f'in_{key}.npy'}"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return [np.load(folder / f"dst{i or ''}.npy") for i in range(count)]


class OracleTest(unittest.TestCase):
    def compare(self, actual, expected, dtype, label):
        expected = np.asarray(expected)
        with self.subTest(label, dtype=dtype):
            self.assertEqual(actual.shape, expected.shape)
            if actual.dtype.kind != "f":
                np.testing.assert_array_equal(actual, expected.astype(actual.dtype))
                return
            last_place = 2.0**-7 if dtype == "bf16" else np.finfo(FLOATS[dtype]).eps
            # Where a sum cancels, the order in which long doubles were added shows.
            np.testing.assert_allclose(actual, stored(expected, dtype), last_place, 1e-17)

    def check(self, dtype, declarations, inputs, expectations, statements=""):
        """`expectations` maps an expression to NumPy's value for it. T stands for the dtype."""
        outputs = ", ".join(expectations)
        text = f"program test\ninput {declarations}\n{statements}\noutput {outputs}\n"
        results = evaluate(text.replace("T", dtype), inputs, len(expectations))
        for actual, (label, expected) in zip(results, expectations.items(), strict=True):
            self.compare(actual, expected, dtype, label)

    def test_elementwise(self):
        for dtype in EVERY:
            x, y = with_edges(dtype)
            p = draw("i1", 100)
            a, b = wide(x), wide(y)
            expected = {
                "max(x, y)": np.fmax(a, b),
                "min(x, y)": np.fmin(a, b),
                "lt(x, y)": a < b,
                "le(x, y)": a <= b,
                "gt(x, y)": a > b,
                "ge(x, y)": a >= b,
                "eq(x, y)": a == b,
                "ne(x, y)": a != b,
                "select(p, x, y)": np.where(p, a, b),
                "select(false, x, y)": b,
            }
            if dtype in NUMBERS:
                expected |= {"neg(x)": -a, "abs(x)": abs(a), "add(x, y)": a + b}
                expected |= {"sub(x, y)": a - b, "mul(x, y)": a * b, "div(x, y)": divide(a, b)}
            if dtype not in FLOATS:
                expected |= {"and(x, y)": a & b, "or(x, y)": a | b, "xor(x, y)": a ^ b}
                expected["not(x)"] = ~a
            if dtype in INTEGERS:
                count = b & (8 * a.itemsize - 1)
                expected |= {"shl(x, y)": a << count, "shr(x, y)": a >> count}
                expected["rem(x, y)"] = np.where(b == 0, a, a - divide(a, b) * b)
            if dtype in FLOATS:
                for name in ["exp", "log", "sqrt", "tanh", "sin", "cos", "tan"]:
                    expected[f"{name}(x)"] = getattr(np, name)(a)
                for name in ["exp2", "expm1", "log1p", "round", "floor", "ceil"]:
                    expected[f"{name}(x)"] = getattr(np, name)(a)
                expected["rsqrt(x)"] = 1 / np.sqrt(a)
                expected["erf(x)"] = np.vectorize(math.erf)(a)
                expected["pow(x, y)"] = np.power(a, b)
            declarations = "x: T[n=100], y: T[n=100], p: i1[n=100]"
            self.check(dtype, declarations, {"x": x, "y": y, "p": p}, expected)

    def test_layout_and_sources(self):
        for dtype in EVERY:
            x = draw(dtype, 2, 1, 3, 4)
            spread = "broadcast_in_dim(x, to=[p=4, q=5, r=2, s=6, t=3], axes=[r, q, t, p])"
            expected = {
                "x": x,
                "constant(T[a=2, b=2], [[1, 0], [1, 1]])": np.array([[1, 0], [1, 1]]),
                "reshape(x, to=[m=6, n=4])": x.reshape(6, 4),
                "transpose(x, to=[c, a, d, b])": x.transpose(2, 0, 3, 1),
                "broadcast(x, to=[z=5, a=2, b=1, c=3, d=4])": np.broadcast_to(x, (5, *x.shape)),
                spread: np.broadcast_to(x.transpose(3, 1, 0, 2)[:, :, :, None], (4, 5, 2, 6, 3)),
            }
            if dtype in NUMBERS:
                expected["iota(T[a=2, b=3, c=4], axis=b)"] = np.indices((2, 3, 4))[1]
            self.check(dtype, "x: T[a=2, b=1, c=3, d=4]", {"x": x}, expected)

    def test_reduce(self):
        for dtype in EVERY:
            x, init = draw(dtype, 3, 4, 5), draw(dtype, 1).reshape(())
            if dtype in FLOATS:
                x[0, 1, 2] = np.nan
            expected = {}
            functions = {"max": np.fmax, "min": np.fmin} | (
                {"sum": np.add} if dtype != "i1" else {}
            )
            for name, function in functions.items():
                for names, axes in {
                    "": (),
                    "b": (1,),
                    "c, a": (0, 2),
                    "a, b, c": (0, 1, 2),
                }.items():
                    total = function.reduce(wide(x), axes, initial=wide(init)[()])
                    expected[f"reduce_{name}(x, init, over=[{names}])"] = total
            self.check(dtype, "x: T[a=3, b=4, c=5], init: T", {"x": x, "init": init}, expected)

    def test_indexing(self):
        indices = np.array([[3, -1, 0], [4, 3, 2**31 - 1]], np.int32)
        targets = np.array([[0, 3], [-1, 2], [4, 1]], np.int32)
        declarations = "x: T[a=3, b=4, c=2], u: T[a=3, i=2, j=3, c=2], "
        declarations += "ids: i32[i=2, j=3], targets: i32[a=3, c=2]"
        for dtype in EVERY:
            x, u = draw(dtype, 3, 4, 2), draw(dtype, 3, 2, 3, 2)
            expected = {"gather(x, ids, axis=b)": np.take(x, indices, 1, mode="clip")}
            if dtype in NUMBERS:
                total = scatter_add(wide(x), indices.ravel(), wide(u).reshape(3, 6, 2), 1)
                expected["scatter_add(x, ids, u, axis=b)"] = total
            if dtype in FLOATS:
                loss = cross_entropy(wide(x), targets, 1)
                expected["sparse_cross_entropy(x, targets, axis=b)"] = loss
            inputs = {"x": x, "u": u, "ids": indices, "targets": targets}
            self.check(dtype, declarations, inputs, expected)

    def test_dot_general(self):
        for dtype in NUMBERS:
            x, y = draw(dtype, 2, 9, 3, 4), draw(dtype, 4, 5, 3, 9)
            forms = {
                "contract=[k], batch=[b, c:d]": "mkbc,cnbk->bcmn",
                "contract=[c:d, k], batch=[b]": "mkbc,cnbk->bmn",
                "contract=[b], batch=[k]": "mkbc,dnbk->kmcdn",
            }
            expected = {
                f"dot_general(x, y, {axes})": np.einsum(form, wide(x), wide(y))
                for axes, form in forms.items()
            }
            declarations = "x: T[m=2, k=9, b=3, c=4], y: T[d=4, n=5, b=3, k=9]"
            self.check(dtype, declarations, {"x": x, "y": y}, expected)

    def test_scan_and_projection(self):
        statements = """
        first, second = scan(a=x, b=y) for 3 {
          c = scan(a, b) for 2 {
            output STEP, b
          }
          output b, c
        }
        none = scan(x) for 0 {
          output max(x, 1)
        }"""
        for dtype in EVERY:
            x, y = draw(dtype, 6), draw(dtype, 6)
            step, function = ("a != b", np.not_equal) if dtype == "i1" else ("a - b", np.subtract)
            a, b = wide(x), wide(y)
            for _ in range(3):
                a, b = b, function(function(a, b), b)
            expected = {"first": a, "second": b, "none": x}
            inputs = {"x": x, "y": y}
            self.check(
                dtype, "x: T[n=6], y: T[n=6]", inputs, expected, statements.replace("STEP", step)
            )

    def test_moving_along_an_axis(self):
        for dtype in EVERY:
            x = draw(dtype, 3, 7, 2)
            spaced = np.zeros((3, 13, 2), x.dtype)
            spaced[:, ::2] = x
            sliding = np.lib.stride_tricks.sliding_window_view(x, 5, axis=1)
            expected = {
                "slice(x, axis=b, start=1, stop=6, step=2)": x[:, 1:6:2],
                "slice(x, axis=b, step=-2)": x[:, ::-2],
                "slice(x, axis=b, start=5, stop=0, step=-3)": x[:, 5:0:-3],
                "flip(x, axis=a)": x[::-1],
                "concat(x, flip(x, axis=c), x, axis=c)": np.concatenate([x, x[..., ::-1], x], 2),
                "pad(x, 1, axis=b, low=2, high=-1)": np.pad(
                    x, [(0, 0), (2, 0), (0, 0)], constant_values=1
                )[:, :-1],
                "pad(x, axis=b, interior=1)": spaced,
                "windows(x, axis=b, taps=t, size=3, stride=2, dilation=2)": sliding[:, ::2, :, ::2],
            }
            self.check(dtype, "x: T[a=3, b=7, c=2]", {"x": x}, expected)

    def test_indices_along_an_axis(self):
        x, u = draw("f32", 3, 5, 2), draw("f32", 3, 4, 2)
        ids = np.argsort(random.random((3, 5, 2)), axis=1)[:, :4]
        placed, added = x.copy(), wide(x)
        np.put_along_axis(placed, ids, u, 1)
        np.put_along_axis(added, ids, np.take_along_axis(added, ids, 1) + u, 1)
        expected = {
            "gather(x, ids, axis=b)": np.take_along_axis(x, ids, 1),
            "gather(x, transpose(ids, to=[c, k, a]), axis=b)": np.take_along_axis(x, ids, 1),
            "scatter(x, ids, u, axis=b)": placed,
            "scatter_add(x, ids, u, axis=b)": added,
        }
        declarations = "x: T[a=3, b=5, c=2], u: T[a=3, k=4, c=2], ids: i64[a=3, k=4, c=2]"
        self.check("f32", declarations, {"x": x, "u": u, "ids": ids}, expected)

    def test_running_and_ranking(self):
        for dtype in NUMBERS:
            x = draw(dtype, 3, 6, 2)
            a = wide(x)
            expected = {
                "cumsum(x, axis=b)": np.cumsum(a, 1),
                "cumprod(x, axis=a)": np.cumprod(a, 0),
                "sort(x, axis=b)": np.sort(a, 1),
                "argsort(x, axis=b, stable=true)": np.argsort(a, 1, kind="stable"),
                "topk(x, axis=b, k=2)": -np.sort(-a, 1)[:, :2],
                "argtopk(x, axis=b, k=2)": np.argsort(-a, 1, kind="stable")[:, :2],
                "argmax(x, axis=b)": a.argmax(1),
                "argmin(x, axis=a)": a.argmin(0),
            }
            self.check(dtype, "x: T[a=3, b=6, c=2]", {"x": x}, expected)

    def test_conversion(self):
        x = np.array([0.5, 1.5, -2.5, 2.7, -0.1, 300, -300, 1e10, np.nan, 65519], np.float32)
        half = x.astype(np.float16)
        whole = np.nan_to_num(x)
        expected = {
            "convert(x, to=i8)": np.trunc(whole).clip(-128, 127),
            "convert(x, to=u8, rounding=nearest)": np.rint(whole).clip(0, 255),
            "convert(x, to=i16, rounding=down)": np.floor(whole).clip(-32768, 32767),
            "convert(x, to=i64, rounding=up)": np.ceil(whole),
            "convert(convert(x, to=i32), to=i8)": np.trunc(wide(whole))
            .clip(max=2**31 - 1)
            .astype(np.int64),
            "convert(x, to=i1)": x != 0,
            "convert(convert(x, to=f16), to=f32)": half,
            "convert(convert(x, to=f16, saturate=true), to=f32)": half.clip(-65504, 65504),
            "convert(convert(x, to=f16, rounding=down), to=f32)": np.where(
                half > x, np.nextafter(half, np.float16(-np.inf)), half
            ),
            "convert(convert(x, to=e4m3), to=f32)": np.array(
                [0.5, 1.5, -2.5, 2.75, -0.1015625, 288, -288, 448, np.nan, 448]
            ),
            "bitcast(max(x, 0.25), to=i32)": np.fmax(x, np.float32(0.25)).view(np.int32),
        }
        self.check("f32", "x: T[n=10]", {"x": x}, expected)

    def test_convolution_and_its_transpose(self):
        for rank, stride, dilation, padding, groups in itertools.product(
            [1, 2, 3], [1, 2], [1, 2], [0, 1], [1, 2]
        ):
            x, w = draw("i32", 4, *[6] * rank), draw("i32", 6, 4 // groups, *[2] * rank)
            y = convolve(x, w, stride, dilation, padding, groups)
            space = ", ".join(f"s{i}=6" for i in range(rank))
            taps = ", ".join(f"t{i}=2" for i in range(rank))
            options = "window=[" + ", ".join(f"s{i}:t{i}" for i in range(rank)) + "], "
            options += f"stride={stride}, dilation={dilation}, padding={padding}, groups={groups}"
            rest = (5 + 2 * padding - dilation) % stride
            text = f"""program test
                input x: i32[c=4, {space}], w: i32[f=6, c={4 // groups}, {taps}]
                y = conv(x, w, contract=[c], {options})
                output y, conv_transpose(y, w, contract=[f], output_padding={rest}, {options})
            """
            forward, back = evaluate(text, {"x": x, "w": w}, 2)
            self.compare(forward, y, "i32", options)
            # The transpose is the adjoint, so its product with any input is the two results'.
            other = draw("i32", *x.shape)
            through = convolve(other, w, stride, dilation, padding, groups)
            self.assertEqual((back * wide(1.0 * other)).sum(), (y * wide(1.0 * through)).sum())

    def test_pooling_and_layers(self):
        x, k, v = draw("f32", 2, 4, 6), draw("f32", 2, 5, 6), draw("f32", 2, 5, 3)
        a, mask = wide(x), np.tri(4, 5, dtype=bool)
        scores = np.where(mask, a @ wide(k).transpose(0, 2, 1) / np.float32(6**0.5), -np.inf)
        bordered = np.pad(a, [(0, 0), (0, 0), (1, 1)], constant_values=-np.inf)
        sliding = np.lib.stride_tricks.sliding_window_view(bordered, 3, axis=2)
        attention = "attention(x, k, v, mask, over=[keys], contract=[d], batch=[h])"
        expected = {
            "avg_pool(x, over=[q, d], size=[2, 3])": a.reshape(2, 2, 2, 2, 3).mean((2, 4)),
            "max_pool(x, over=[d], size=3, stride=2, padding=1)": sliding[:, :, ::2].max(-1),
            "sigmoid(x)": 1 / (1 + np.exp(-a)),
            "gelu_erf(x)": a * np.vectorize(math.erfc)(-a / 2**0.5) / 2,
            "softmax(x, over=[q])": np.exp(log_softmax(a, 1)),
            "layernorm(x, 0.25, over=[d])": layernorm(a),
            attention: np.exp(log_softmax(scores, 2)) @ wide(v),
        }
        declarations = "x: T[h=2, q=4, d=6], k: T[h=2, keys=5, d=6], v: T[h=2, keys=5, e=3], "
        inputs = {"x": x, "k": k, "v": v, "mask": mask}
        self.check("f32", declarations + "mask: i1[q=4, keys=5]", inputs, expected)

    def test_custom_call(self):
        for dtype in ["f16", "bf16", "f32"]:
            x = draw(dtype, 2, 3, 7)
            call = 'custom_call({}, target="normalization.{}_family_stream_32_T")'.format
            expected = {
                call("x", "softmax"): np.exp(log_softmax(wide(x), -1)),
                call("x, 0.25", "layernorm"): layernorm(wide(x)),
            }
            self.check(dtype, "x: T[a=2, b=3, c=7]", {"x": x}, expected)

    def test_catalog(self):
        ids = np.array([2, -1, 2, 5, 0], np.int32)
        for dtype in ["f16", "bf16", "f32"]:
            x, y, w, u = (draw(dtype, *shape) for shape in [(5, 9), (5, 9), (9,), (2, 9, 4)])
            a, b, c = wide(x), wide(y), wide(w)
            pair = np.stack([x, y])
            gelu = a / (1 + np.exp(-2 * 0.7978845608028654 * (a + 0.044715 * a**3)))
            rms = np.sqrt((a * a).mean(-1, keepdims=True) + 0.25)
            eps, alpha = ["--set", "eps=0.25"], ["--set", "alpha=0.75"]
            for op, inputs, expected, flags in [
                ("add", {"lhs": x, "rhs": y}, a + b, []),
                ("axpy", {"x": x, "y": y}, 0.75 * a + b, alpha),
                ("scale", {"src": x}, 0.75 * a, alpha),
                ("relu", {"src": x}, np.fmax(a, 0), []),
                ("gelu", {"src": x}, gelu, []),
                ("silu", {"src": x}, a / (1 + np.exp(-a)), []),
                ("swiglu", {"gate": x, "up": y}, a * b / (1 + np.exp(-a)), []),
                ("softmax", {"src": x}, np.exp(log_softmax(a, 1)), []),
                ("log_softmax", {"src": x}, log_softmax(a, 1), []),
                ("rmsnorm", {"src": x, "scale": w}, a * c / rms, eps),
                ("layernorm", {"src": x}, layernorm(a), eps),
                ("layernorm_affine", {"src": x, "scale": w, "bias": w}, layernorm(a) * c + c, eps),
                ("row_sum", {"src": x}, a.sum(1), []),
                ("row_max", {"src": x}, a.max(1), []),
                ("row_min", {"src": x}, a.min(1), []),
                ("transpose", {"src": x}, a.T, []),
                ("matmul", {"lhs": pair, "rhs": u}, wide(pair) @ wide(u), []),
                ("gather", {"src": x, "indices": ids}, np.take(a, ids, 0, mode="clip"), []),
                (
                    "scatter_add",
                    {"src": x, "indices": ids, "updates": y},
                    scatter_add(a, ids, b, 0),
                    [],
                ),
                ("cross_entropy", {"logits": x, "targets": ids}, cross_entropy(a, ids, 1), []),
            ]:
                self.compare(
                    evaluate(op, inputs, 1, "--dtype", dtype, *flags)[0], expected, dtype, op
                )

    def test_histogram(self):
        data = draw("f32", 1000)
        flags = ["--set", "bins=8", "--set", "lo=-2", "--set", "width=0.5"]
        counts = evaluate("histogram", {"data": data}, 1, *flags)[0]
        self.compare(counts, np.histogram(data, 8, (-2, 2))[0], "i32", "histogram")


if __name__ == "__main__":
    unittest.main()

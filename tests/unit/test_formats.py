"""Rounding to narrow formats, against the types that really hold them."""

import ml_dtypes
import numpy as np
import pytest

from parity.formats import BF16, FP4, FP8, FP16, FP32, TF32, Format
from parity.graph.values import stream
from parity.numerics.onnx.normals import Normals

TYPES = [(FP16, np.float16), (BF16, ml_dtypes.bfloat16), (FP8, ml_dtypes.float8_e4m3fn)]


def around_every_value(dtype):
    """Each finite value of the type, each midpoint, and the float32 values next to those."""
    size = np.dtype(dtype).itemsize
    with np.errstate(invalid="ignore"):
        values = np.arange(256**size).astype(f"u{size}").view(dtype).astype(np.float64)
    values = np.unique(values[np.isfinite(values)])
    middles = ((values[1:] + values[:-1]) / 2).astype(np.float32)
    near = [np.nextafter(middles, np.float32(side)) for side in (-np.inf, np.inf)]
    return np.concatenate([values.astype(np.float32), middles, *near])


@pytest.mark.parametrize(("form", "dtype"), TYPES)
def test_rounding_to_nearest_even(form, dtype):
    values = around_every_value(dtype)
    want = values.astype(dtype).astype(np.float32)
    np.testing.assert_array_equal(form.round(values), want, strict=True)


@pytest.mark.parametrize(("form", "dtype"), TYPES)
def test_truncation_takes_the_next_value_towards_zero(form, dtype):
    values = around_every_value(dtype)
    grid = np.unique(np.abs(values.astype(dtype).astype(np.float32)))
    want = np.copysign(grid[np.searchsorted(grid, np.abs(values), "right") - 1], values)
    np.testing.assert_array_equal(form.round(values, truncate=True), want)


def test_only_a_cast_overflows():
    values = np.float32([65519, 65520, -1e6])
    assert FP16.cast(values).tolist() == [65504, np.inf, -np.inf]
    assert FP16.cast(values).dtype == np.float32
    assert FP16.round(values).tolist() == [65504, 65536, -999936]


def test_tf32_has_the_mantissa_of_fp16_and_the_range_of_fp32():
    values = np.random.RandomState(0).uniform(1, 2, 1000).astype(np.float32)
    for power in (2.0**-60, 1.0, 2.0**60):
        want = values.astype(np.float16).astype(np.float32) * power
        np.testing.assert_array_equal(TF32.round(values * power), want)


@pytest.mark.parametrize("form", [FP32, TF32, FP16, BF16, FP8])
def test_special_values_shapes_and_the_argument_are_kept(form):
    values = np.float32([[np.nan, np.inf, 1.2345678], [-np.inf, 0, 2]]).T
    rounded = form.round(values)
    np.testing.assert_array_equal(rounded[:2], values[:2])
    assert values[2, 0] == np.float32(1.2345678)
    assert form.round(np.array(3, np.float32)).shape == ()
    assert form.round(values[:0]).shape == (0, 2)


@pytest.mark.parametrize("form", [FP16, BF16])
@pytest.mark.parametrize("shift", [1.0, 0.8, 1.3])
def test_the_stated_noise_is_the_measured_one_on_any_grid(form, shift):
    values = (2 ** np.random.RandomState(0).uniform(-4, 4, 50_000)).astype(np.float32)
    error = form.round(values, shift=shift) / values - 1
    assert error.std() == pytest.approx(form.noise, rel=0.05)


@pytest.mark.parametrize("run", [0, 3])
def test_normals_are_the_generators_own_until_they_repeat(run):
    random = stream(run, "rounding")
    shift = 2.0 ** random.uniform(-0.5, 0.5) if run else 1.0
    shapes = [(3,), (), (500, 257), (0,), (5000,), (7, 1), (3, 100_000)]
    period = random.standard_normal(2**17 - 1)
    for normals in (Normals(run), Normals(run)):
        taken = [normals.take(shape) for shape in shapes]
        assert (normals.shift, [values.shape for values in taken]) == (shift, shapes)
        flat = np.concatenate([values.ravel() for values in taken])
        np.testing.assert_allclose(flat, np.resize(period, flat.size), rtol=1e-7)


@pytest.mark.parametrize("own", [FP16, BF16, TF32, FP8, FP4, Format(23)])
@pytest.mark.parametrize("shift", [1, 1.21])
@pytest.mark.parametrize("truncate", [False, True])
def test_an_extreme_value_changes_how_no_other_is_rounded(own, shift, truncate):
    random = np.random.RandomState(0)
    values = random.standard_normal(5000) * 2.0 ** random.randint(-40, 40, 5000)
    values = np.concatenate([values, np.arange(-4096, 4096) / 1024]).astype("f4")
    beside = own.round(np.append(values, np.float32("inf")), truncate=truncate, shift=shift)
    np.testing.assert_array_equal(own.round(values, truncate=truncate, shift=shift), beside[:-1])

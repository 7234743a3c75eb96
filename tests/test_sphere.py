import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import sph_harm_y, spherical_jn, spherical_yn

from rtdoa.sphere import directions as d
from rtdoa.sphere import harmonics as h

azimuths, elevations = st.floats(-179.9, 180), st.floats(-89.9, 89.9)
angles = st.floats(-180, 180)


@pytest.mark.parametrize(
    ("azimuth", "elevation", "vector"),
    [(0, 0, (1, 0, 0)), (90, 0, (0, 1, 0)), (180, 0, (-1, 0, 0)), (-90, 0, (0, -1, 0)), (0, 90, (0, 0, 1))],
)
def test_x_is_front_y_is_left_and_z_is_up(azimuth, elevation, vector):
    assert d.from_azimuth_elevation(azimuth, elevation) == pytest.approx(vector)
    assert d.from_azimuth_colatitude(azimuth, 90 - elevation) == pytest.approx(vector)
    assert d.to_azimuth_elevation(vector) == pytest.approx((azimuth, elevation))


@given(azimuths, elevations)
def test_angles_survive_a_round_trip(azimuth, elevation):
    back = d.to_azimuth_elevation(3 * d.from_azimuth_elevation(azimuth, elevation))
    assert back == pytest.approx((azimuth, elevation), abs=1e-8)


def test_straight_behind_is_plus_180():
    assert d.to_azimuth_elevation((-1, -0.0, 0))[0] == 180
    assert d.wrap_azimuth([-180, 540, -190]).tolist() == [180, 180, 170]


@given(angles, st.floats(-90, 90))
def test_tangents_complete_a_right_handed_frame(azimuth, elevation):
    direction = d.from_azimuth_elevation(azimuth, elevation)
    frame = np.vstack([direction, d.tangents(direction)])
    assert frame @ frame.T == pytest.approx(np.eye(3), abs=1e-9)
    assert np.linalg.det(frame) == pytest.approx(1)


@pytest.mark.parametrize(
    ("mounting", "in_array", "in_room"),
    [((90, 0, 0), (1, 0, 0), (0, 1, 0)), ((0, 90, 0), (1, 0, 0), (0, 0, 1)), ((0, 0, 90), (0, 1, 0), (0, 0, 1))],
)
def test_yaw_turns_left_pitch_lifts_the_front_and_roll_the_left_side(mounting, in_array, in_room):
    assert d.rotation_from_yaw_pitch_roll(*mounting) @ in_array == pytest.approx(in_room)


@given(azimuths, elevations)
def test_harmonics_equal_scipys(azimuth, elevation):
    n, m = h.orders(12), h.degrees(12)
    reference = (-1.0) ** m * sph_harm_y(n, abs(m), np.radians(90 - elevation), np.radians(azimuth))
    expected = np.where(m < 0, reference.imag, reference.real) * np.where(m == 0, 1, 2**0.5)
    assert h.real_harmonics(12, d.from_azimuth_elevation(azimuth, elevation)) == pytest.approx(expected, abs=1e-9)


@given(angles, angles, angles)
def test_harmonics_turn_with_one_matrix(yaw, pitch, roll):
    rotation, points = d.rotation_from_yaw_pitch_roll(yaw, pitch, roll), d.fibonacci_grid(7)
    turned = h.real_harmonics(4, points) @ h.harmonic_rotation(4, rotation).T
    assert turned == pytest.approx(h.real_harmonics(4, points @ rotation.T), abs=1e-9)


def test_rigid_mode_strength_has_the_published_values():
    strength = h.mode_strength(4, np.array([1.0, 3.0])) / (4 * np.pi)
    assert abs(strength[0]) == pytest.approx([0.707107, 0.447214, 0.106000, 0.015881, 0.001825], abs=1e-6)
    assert abs(strength[1]) == pytest.approx([0.316228, 0.325396, 0.333333, 0.263681, 0.108483], abs=1e-6)
    assert strength[0, 0] == pytest.approx(0.690887 + 0.150584j, abs=1e-6)


@given(azimuths, elevations, st.floats(0.1, 5))
def test_the_open_spheres_series_sums_to_a_plane_wave(azimuth, elevation, kr):
    source, capsule = d.from_azimuth_elevation(azimuth, elevation), d.from_azimuth_elevation(20, 30)
    terms = h.mode_strength(16, np.array([kr]), rigid=False)[0, h.orders(16)] * h.real_harmonics(16, source)
    assert terms @ h.real_harmonics(16, capsule) == pytest.approx(np.exp(1j * kr * source @ capsule), abs=1e-5)


@given(st.floats(0.5, 200))
def test_near_field_gain_is_a_ratio_of_hankel_functions(kd):
    n = np.arange(7)
    hankel = spherical_jn(n, kd) - 1j * spherical_yn(n, kd)
    assert h.near_field_gain(6, np.array(kd)) == pytest.approx(hankel / (1j**n * hankel[0]))

"""Argument values and the files that they name."""

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy.io import wavfile

import target_sim as ts
from target_sim.inputs.images import read_pixels
from target_sim.inputs.quantities import parse_quantity
from target_sim.inputs.values import parse_value, save_array


def test_numbers_and_generated_arrays():
    assert [parse_value(text) for text in ("010", "-0x10", "2.5e1", "NULL")] == [10, -16, 25.0, None]
    assert parse_value("ones:uint8:2x3").tolist() == [[1, 1, 1]] * 2
    x = parse_value("random:int16:500:-2..2", "x")
    assert (x.dtype, set(x.tolist())) == (np.int16, {-2, -1, 0, 1, 2})
    assert np.array_equal(x, parse_value("RANDOM:INT16:500:-2..2", "x"))
    assert not np.array_equal(x, parse_value("random:int16:500:-2..2", "y"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("zeros:256", "needs a type and a size"),
        ("zeros:int17:4", "Did you mean 'int16'"),
        ("zeros:int32:99999x99999", "larger than the limit"),
        ("random:uint8:4:0..300", "does not fit uint8"),
        ("banana", "not a value"),
        ("missing.npy", "no such file"),
    ],
)
def test_bad_values(text, message):
    with pytest.raises(ts.InputError, match=message):
        parse_value(text)


@pytest.mark.parametrize(
    "text",
    [
        b"1,-2\n3,4\n",
        b"\xef\xbb\xbfa;b\r\n1;-2\r\n\r\n3;4\r\n;\r\n",
        b"Samples of 3 May, \xe9t\xe9\nleft\tright\n1\t-2\n3\t4",
        b'# comment\n"1", "-2",\n 3 , 4,\n',
        b"1  -2\r3  4\r",
    ],
)
def test_csv_as_people_save_it(write, text):
    assert parse_value(str(write("DATA.CSV", text))).tolist() == [[1, -2], [3, 4]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2\n3\n", r"a.csv:2: this row has 1 values"),
        ("1,2\n3,x\n", r"a.csv:2: 'x' in column 2"),
        ("1,5;2\n3,5;4\n", r"a.csv:1: '1,5' in column 1"),
        ("0,5\n-0,25\n", "decimal commas"),
        (",x\n0,5\n1,6\n", "looks like an index"),
        ("x\n", "no numbers"),
        ("x\n#DIV/0!\n2\n", "a.csv:2: '#DIV/0!' in column 1"),
        ("N/A\n2\n", "a.csv:1: 'N/A' in column 1"),
        ('x\n1\n""\n2\n', "a.csv:3: column 1 is empty"),
        ("1\n40000\n", r"element \[1\] is 40000, which int16 cannot hold"),
    ],
)
def test_doubtful_csv_is_refused(write, text, message):
    with pytest.raises(ts.InputError, match=message):
        parse_value(str(write("a.csv", text)), dtype=np.dtype(np.int16))


def test_images_keep_their_depth_and_come_as_rgb(tmp_path):
    pixels = np.full((2, 2, 4), (1000, 2000, 65535, 65535), np.uint16)
    path = tmp_path / "é 1.PNG"
    path.write_bytes(cv2.imencode(".png", pixels)[1])
    assert parse_value(str(path))[0, 0].tolist() == [65535, 2000, 1000]
    assert parse_value(f"{path}:rgb")[0, 0].tolist() == [255, 8, 4]
    assert parse_value(f"{path}:grey:float32").shape == (2, 2)


def test_what_opencv_would_misread(write, tmp_path):
    ten_bits = write("a.pgm", b"P5\n# a camera\n2 1\n1023\n\x03\xff\x00\x04")
    assert [parse_value(f"{ten_bits}{as_}").tolist() for as_ in ("", ":grey")] == [[[1023, 4]], [[255, 1]]]
    assert read_pixels(ten_bits).tolist() == [[65535, 256]]  # as the workloads get it
    Image.new("LA", (2, 1), (7, 255)).save(tmp_path / "a.png")
    assert parse_value(str(tmp_path / "a.png")).tolist() == [[7, 7]]
    Image.new("F", (2, 1), 200.0).save(tmp_path / "a.tif")
    with pytest.raises(ts.InputError, match="white is unknown"):
        parse_value(f"{tmp_path}/a.tif:grey")


def test_wav_and_npy_and_their_damage(tmp_path):
    samples = np.arange(-50, 50, dtype=np.int16)
    wavfile.write(tmp_path / "a.wav", 8000, samples)
    np.save(tmp_path / "a.npy", np.asfortranarray(samples.reshape(10, 10).astype(">i2")))
    for name in ("a.wav", "a.npy"):
        array = parse_value(name, folder=tmp_path)
        assert (array.dtype, array.flags.c_contiguous) == (np.int16, True)
        assert np.array_equal(array.ravel(), samples)
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-20])
        with pytest.raises(ts.InputError, match="not a whole"):
            parse_value(name, folder=tmp_path)


@pytest.mark.parametrize("name", ["a.npy", "a.csv", "a.png"])
def test_saved_arrays_read_back(tmp_path, name):
    array = np.arange(12, dtype=np.uint8).reshape(3, 4)
    save_array(tmp_path / name, array)
    assert np.array_equal(parse_value(name, folder=tmp_path), array)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_quantities():
    assert parse_quantity("50 \u00b5s", "second") == parse_quantity("0.05ms", "second") == 5e-5
    assert (parse_quantity("1 KiB", "byte"), parse_quantity("2 kB", "byte")) == (1024, 2000)
    for text, message in [
        (50, "no unit"),
        ("5 KB", "1000 or 1024"),
        ("5 MHz", "not a unit"),
        ("2**9 s", "not a number"),
    ]:
        with pytest.raises(ts.InputError, match=message):
            parse_quantity(text, "byte")

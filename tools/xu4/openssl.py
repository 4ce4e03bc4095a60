"""OpenSSL's integer AES, alone and in CBC mode as `openssl speed` runs it."""

import subprocess
from pathlib import Path

import numpy as np

import target_sim as ts
from target_sim.boards import BoardLike
from target_sim.toolchain.cache import stored
from tools.xu4.debian import source_tree

BLOCK_BYTES = 8192


def cycles_per_byte(board: BoardLike, function: str, key_bits: int) -> float:
    tree = source_tree(
        "openssl", "crypto/aes/asm/aes-armv4.pl", "crypto/perlasm/arm-xlate.pl", "crypto/arm_arch.h"
    )
    script = tree / "crypto/aes/asm/aes-armv4.pl"
    subprocess.run(["perl", script, "linux32", tree / "aes.S"], check=True)
    sources = [stored((tree / "aes.S").read_bytes(), ".S"), Path(__file__).with_name("aes_modes.c")]
    machine = ts.build(sources, board=board, include_dirs=[tree / "crypto"]).boot()
    random = np.random.default_rng(0)
    machine.call("set_key", random.integers(0, 256, 32, np.uint8), key_bits)
    data = random.integers(0, 256, BLOCK_BYTES, np.uint8)
    return machine.call(function, data, BLOCK_BYTES, warm=True).cycles / BLOCK_BYTES

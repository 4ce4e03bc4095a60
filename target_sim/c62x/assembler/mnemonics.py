"""Every name that can stand for an instruction, and other ways to write a form."""

from target_sim.c62x.isa import BY_MNEMONIC

BRANCHES = ("B", "CALL", "RET", "CALLRET")

PSEUDO: dict[str, dict[str, tuple[str, ...]]] = {
    "MV": {"L": ("OR 0 s d", "ADD 0 s d"), "S": ("OR 0 s d",), "D": ("ADD s 0 d",)},
    "NEG": {"L": ("SUB 0 s d",), "S": ("SUB 0 s d",)},
    "NOT": {"L": ("XOR -1 s d",), "S": ("XOR -1 s d",)},
    "ZERO": {"L": ("SUB r r d",), "S": ("MVK 0 d",), "D": ("SUB r r d",)},
}
"""By unit, what GNU as makes of each: `s` is the source, `d` the result and `r` register 0 of its side."""

_MIRRORS = {
    "CMPGT": "CMPLT", "CMPGTU": "CMPLTU", "MPYUS": "MPYSU", "MPYHUS": "MPYHSU", "MPYHL": "MPYLH",
    "MPYHLU": "MPYLHU", "MPYHULS": "MPYLSHU", "MPYHSLU": "MPYLUHS", "SMPYHL": "SMPYLH",
}  # fmt: skip
_COMMUTATIVE = "ADD ADDU ADD2 SADD AND OR XOR CMPEQ MPY MPYU MPYH MPYHU SMPY SMPYH"
SWAPPED = _MIRRORS | {second: first for first, second in _MIRRORS.items()}
"""The mnemonic that gives the same result from the sources in the other order."""
SWAPPED |= {name: name for name in _COMMUTATIVE.split()}

NEGATED = {"ADD": "SUB", "SUB": "ADD", "SSUB": "SADD"}
"""The mnemonic that gives the same result when a constant second source changes sign."""

_LATER = {
    "C64x": """ABS2 ADD4 ADDKPC ANDN AVG2 AVGU4 BDEC BITC4 BITR BNOP BPOS CALLNOP RETNOP CMPEQ2 CMPEQ4 CMPGT2
        CMPGTU4 CMPLT2 CMPLTU4 DEAL DOTP2 DOTPN2 DOTPNRSU2 DOTPNRUS2 DOTPRSU2 DOTPRUS2 DOTPSU4 DOTPU4 DOTPUS4
        GMPY4 LDNDW LDNW MAX2 MAXU4 MIN2 MINU4 MPY2 MPYHI MPYHIR MPYIH MPYIHR MPYIL MPYILR MPYLI MPYLIR
        MPYSU4 MPYU4 MPYUS4 MVD PACK2 PACKH2 PACKH4 PACKHL2 PACKL4 PACKLH2 ROTL SADD2 SADDSU2 SADDU4 SADDUS2
        SHFL SHLMB SHR2 SHRMB SHRU2 SMPY2 SPACK2 SPACKU4 SSHVL SSHVR STDW STNDW STNW SUB4 SUBABS4 SWAP2 SWAP4
        UNPKHU4 UNPKLU4 XPND2 XPND4""",
    "C64x+": """ADDSUB ADDSUB2 CALLP CMPY CMPYR CMPYR1 CMTL DDOTP4 DDOTPH2 DDOTPH2R DDOTPL2 DDOTPL2R DINT DMV
        DPACK2 DPACKX2 GMPY LL MPY2IR MPY32 MPY32SU MPY32U MPY32US RETP RINT RPACK2 SADDSUB SADDSUB2 SHFL3
        SL SMPY32 SPKERNEL SPKERNELR SPLOOP SPLOOPD SPLOOPW SPMASK SPMASKR SSUB2 SWE SWENR XORMPY""",
    "C64x and C67x": "ADDAD LDDW",
    "C67x": """ABSDP ABSSP ADDDP ADDSP CMPEQDP CMPEQSP CMPGTDP CMPGTSP CMPLTDP CMPLTSP DPINT DPSP DPTRUNC
        INTDP INTDPU INTSP INTSPU MPYDP MPYI MPYID MPYSP MPYSP2DP MPYSPDP RCPDP RCPSP RSQRDP RSQRSP SPDP
        SPINT SPTRUNC SUBDP SUBSP""",
    "C66x": """CMPYSP DADD DADD2 DADDSP DCMPY DDOTP4H DINTSP DMPY2 DMPYSP DSADD DSPINT DSUB DSUBSP FADDDP FADDSP
        FMPYDP FSUBDP FSUBSP MFENCE QMPY32 QMPYSP""",
}
LATER_CORES = {name: core for core, names in _LATER.items() for name in names.split()}
"""Instructions that the C62x lacks, and the core that has each."""

_LATER_CONTROLS = {
    "C64x": "GFPGFR",
    "C64x+": "DNUM ECR EFR GPLYA GPLYB IERR ILC ITSR NTSR REP RILC SSR TSCH TSCL TSR",
    "C67x": "FADCR FAUCR FMCR",
}
LATER_CONTROLS = {name: core for core, names in _LATER_CONTROLS.items() for name in names.split()}

MNEMONICS = {*BY_MNEMONIC, *BRANCHES, *PSEUDO, "MVKL", "MVKLH"}

; Provides: __c6xabi_divi __c6xabi_divu __c6xabi_remi __c6xabi_remu __c6xabi_divremi __c6xabi_divremu
;
; 32-bit division of A4 by B4, a SUBC for each bit of the quotient: 17 to 42 cycles, and 2 more if signed.
; Dividing by zero gives 0, as on the XU4. Code from GCC and TI's compiler keeps values in most registers
; across these calls, so only A1, B0, B1, B2 and B4 change besides the results, and A2 and A6 if signed.

; A register for the quotient, for the remainder, or for both.
divide  .macro  name, signed, quotient, remainder
        .sect   ".text::name:"
        .def    name
name:
        .if     signed
        XOR     .S1X    A4, B4, A2
||      MV      .D1     A4, A6
||      CMPGT   .L1     0, A4, A1
||      CMPGT   .L2     0, B4, B0
  [A1]  NEG     .L1     A4, A4
||[B0]  NEG     .L2     B4, B4
||      SHR     .S1     A2, 31, A2      ; whether the quotient is negative
        .endif

; Five branches make the first six passes through the loop.
        LMBD    .L1     1, A4, A1
||      LMBD    .L2     1, B4, B1
||      B       .S1     step?
        SUB     .L2X    B1, A1, B1      ; the steps: how far the divisor's top bit is below the dividend's
||      CMPLTU  .L1X    A4, B4, A1      ; whether the quotient is 0
||      MV      .D2     B4, B2
||      B       .S1     step?
  [!B2] CMPEQ   .L1     A4, A4, A1
||      SHL     .S2     B4, B1, B4
||      B       .S1     step?
; The first bit is found apart, since SUBC's shift would lose the top bit of the remainder.
  [A1]  ZERO    .L2     B1
||[!A1] CMPLTU  .L1X    A4, B4, A1      ; whether the first bit is 0
||      B       .S1     step?
  [!A1] SUB     .L1X    A4, B4, A4
||      SHRU    .S2     B4, 1, B4
||      MV      .D2     B1, B0
||      CMPLT   .L2     6, B1, B2
||      B       .S1     step?
step?
  [B0]  SUBC    .L1X    A4, B4, A4
||[B0]  SUB     .D2     B0, 1, B0
||      CMPLT   .L2     7, B0, B2       ; whether the pass six after the next is needed
||[B2]  B       .S1     step?

; A4 holds the remainder above the quotient's low bits.
        B       .S2     B3
||      MV      .L2X    A4, B4
||      XOR     .L1     1, A1, A1
        SHRU    .S2     B4, B1, B4
        SUB     .L2X    A1, B4, B0
        .if     $symlen(remainder)
||      MV      .S1X    B4, remainder
        .if     signed
||      CMPGT   .L1     0, A6, A1
        .endif
        .endif
        SHL     .S2     B0, B1, B0
        .if     signed & $symlen(remainder) > 0
||[A1]  NEG     .L1     remainder, remainder
        .endif
        .if     $symlen(quotient)
        ADD     .L1X    A4, B0, quotient
        .else
        NOP
        .endif
        .if     signed & $symlen(quotient) > 0
  [A2]  NEG     .L1     quotient, quotient
        .else
        NOP
        .endif
        .endm

        divide  __c6xabi_divu, 0, A4
        divide  __c6xabi_divi, 1, A4
        divide  __c6xabi_remu, 0, , A4
        divide  __c6xabi_remi, 1, , A4
        divide  __c6xabi_divremu, 0, A4, A5
        divide  __c6xabi_divremi, 1, A4, A5

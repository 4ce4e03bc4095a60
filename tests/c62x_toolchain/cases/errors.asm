; Each case must fail on the line that says `error:`, with those words.

;;; one unit twice (SPRU189F 3.7.1)
        ADD .S1 A0, A1, A2
||      SHR .S1 A3, 15, A4          ; error: unit .S1 is used twice
;;; one cross path twice (3.7.2)
        ADD.L1X A0, B1, A1
||      MPY.M1X A4, B4, A5          ; error: cross path 1X is used twice
;;; opposite predicates still share nothing (3.6)
  [B0]  ADD .L1 A1, A2, A3
||[!B0] SUB .L1 A1, A2, A3          ; error: unit .L1 is used twice
;;; a pointer from the other side (3.7.3)
        LDW.D2 *A2, B2              ; error: .D2 cannot use the pointer A2
;;; two data moves for one file (3.7.3)
        LDW.D1 *A4, A5
||      STW.D2 A6, *B4              ; error: path T1
;;; two long results (3.7.4)
        ADD.L1 A4, A1, A3:A2
||      SHL.S1 A8, A9, A7:A6        ; error: two 40-bit results go to register file A
;;; a long source and a store (3.7.4)
        ADD.L1 A5:A4, A1, A3:A2
||      STW.D1 A8, *A9              ; error: share one read port
;;; five reads (3.7.5)
        MPY .M1 A1, A1, A4
||      ADD .L1 A1, A1, A5
||      SUB .D1 A1, A2, A3          ; error: A1 is read more than 4 times
;;; two writes (3.7.6)
        ADD.L2 B5, B6, B7
||      SUB.S2 B8, B9, B7           ; error: B7 is written twice
;;; two branches
        B .S1 0
||      B .S2 B3                    ; error: two branches
;;; no unit is left
        ADD A1, A2, A3
||      ADD A1, A2, A4
||      ADD A1, A2, A5
||      ADD A6, A7, A8              ; error: is used twice
;;; nine in a packet
        .loop 9
||      NOP                         ; error: has no instruction before it
        .endloop
;;; nine in a packet
        NOP
        .loop 8
||      NOP                         ; error: at most 8 instructions
        .endloop
;;; a cross path on .D
        ADD .D1 A1, B1, A2          ; error: .D units have no cross path
;;; two cross operands
        ADD .L1X B1, B2, A2         ; error: cannot read B1
;;; a result on the other side
        ADD .L1 A1, A2, B3          ; error: .L1 cannot write B3
;;; a needless X
        ADD .L1X A1, A2, A3         ; error: no operand comes over the cross path
;;; the wrong unit
        MVK .L1 1, A1               ; error: MVK does not run on a .L unit on the C62x
;;; a register branch on side A
        B .S1 A3                    ; error: .S2 only
;;; a C64x instruction
        DOTP2 .M1 A1, A2, A3        ; error: DOTP2 is a C64x instruction
;;; a C67x instruction
        mpysp .m1 a1, a2, a3        ; error: MPYSP is a C67x instruction
;;; a C64x+ control register
        MVC .S2 TSCL, B4            ; error: TSCL is a C64x+ control register
;;; a function that lacks a value
        .word $pow(2) + 1           ; error: takes two values
;;; a function out of its domain
        .float $sqrt(-1)            ; error: out of range for $sqrt
;;; a C header
        .cdecls C, "sizes.h"        ; error: .cdecls is not supported
;;; a C64x register
        ADD .L1 A1, A16, A3         ; error: A16 is a C64x register
;;; a C64x predicate
  [A0]  ADD .L1 A1, A2, A3          ; error: A0 cannot be a predicate
;;; a misspelt instruction after a good one
        NOP
        MPYY .M1 A1, A2, A3         ; error: Did you mean 'MPY'?
;;; a constant out of range
        ADD .L1 16, A1, A2          ; error: 16 is out of range for ADD, which takes -16 to 15
;;; MVK with 32 bits and no MVKH
        MVK .S1 100000, A1          ; error: Use MVKL and MVKH
;;; MVK of a far address
        MVK .S1 x, A1               ; error: x is 0x80000000, which does not fit in 16 bits
        .bss x, 4
;;; an offset out of range
        LDW .D1 *+A4[32], A1        ; error: 32 elements, and at most 31 fit
;;; an offset between elements
        LDW .D1 *+A4(6), A1         ; error: not a multiple of the 4 bytes
;;; a long NOP
        NOP 10                      ; error: from 1 to 9
;;; a pair that is none
        ADD .L1 A1, A2, A4:A3       ; error: not a register pair
;;; a control register that cannot be written
        MVC .S2 B0, IFR             ; error: IFR cannot be written
;;; too few operands
        ADD .L1 A1, A2              ; error: ADD takes 3 operands, not 2
;;; a comment without its mark
        NOP 4 wait for the load     ; error: a comment starts with ';'
;;; an undefined symbol
        NOP
        B helper                    ; error: undefined symbol 'helper'
;;; a label twice
loop:   NOP
loop:   NOP                         ; error: 'loop' is already defined
;;; an error inside a macro
bad     .macro
        LDW A1, A2
        .endm
        bad                         ; error: in macro bad at case.asm:2
;;; a condition that is not known
        .if later                   ; error: 'later' is not a known constant
        .endif
later   .set 1
;;; an else with a condition
        .if 0
        .else if 0                  ; error: .else takes no condition
        .endif
;;; a second else
        .if 1
        .else
        .else                       ; error: .else follows .else
        .endif
;;; a directive without its dot
N       equ 4                       ; error: starts with a dot: .equ
;;; a stack pointer that was never named
        LDW *+SP[1], A1             ; error: .asg B15, SP
;;; a name in the wrong case
        .asg A4, Sum
        MV sum, A5                  ; error: 'sum' is neither a register nor a constant
;;; a condition that never ends
        .if 1                       ; error: .if has no .endif
;;; a macro that never ends
open    .macro                      ; error: .macro has no .endm
;;; a macro that calls itself
self    .macro
        self
        .endm
        self                        ; error: nest more than 32 deep
;;; a file that includes itself
        .include "case.asm"         ; error: nest more than 32 deep
;;; a missing file
        .include "other.inc"        ; error: cannot find 'other.inc'
;;; a loop past the limit
        .loop 2000000000            ; error: past the limit
        NOP
        .endloop
;;; text that doubles
        .asg "xx", text
        .loop 40
        .asg ":text::text:", text   ; error: longer than 65,536 characters
        .endloop
;;; a symbol made of itself
first   .set second + 1             ; error: in terms of itself
second  .set first
;;; a division by zero
        .word 1 / (2 - 2)           ; error: division by zero
;;; the program's own message
        .emsg "N must be even"      ; error: N must be even
;;; an unknown directive
        .wrod 1                     ; error: Did you mean '.word'?
;;; linear assembly in the wrong file
dot:    .cproc a, b                 ; error: ending .sa
;;; the C preprocessor
#define N 4                         ; error: not run through the C preprocessor
;;; a comment that never ends
        NOP /* ; error: never closed
;;; an alignment that is none
        .align 3                    ; error: power of two

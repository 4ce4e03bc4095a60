; Each `=>` gives the next instruction as the disassembler writes it; `bytes:` gives the next data.

;;; letter case, colons and columns
* a comment in column 1
        .DEF    first
first   add.l1  a1,a2,a3            ; => ADD .L1 A1, A2, A3
second: Sub .S2x b1 , a2 , b3       ; => SUB .S2X B1, A2, B3
  third:
ADD .L1 A1, A2, A3                  ; => ADD .L1 A1, A2, A3
[ ! a1 ] mvk .s1 -0x10, a4          ; => [!A1] MVK .S1 -16, A4
sub     NOP                         ; => NOP 1
NOP                                 ; => NOP 1
        /* 1 */ NOP 2 // two        ; => NOP 2
        * indented
        .file 1 "dot.c"
        MVK #5, A1                  ; => MVK .S1 5, A1
zero[B0] ZERO .S1 A1                ; => [B0] MVK .S1 0, A1

;;; units that are left out or half given
        ADD A1, A2, A3              ; => ADD .S1 A1, A2, A3
||      SADD A1, A2, A4             ; => SADD .L1 A1, A2, A4
||      SUB A5, 1, A5               ; => SUB .D1 A5, 1, A5
||      MPY .M B1, A2, B3           ; => MPY .M2X B1, A2, B3
||      LDW *B4, A6                 ; => LDW .D2T1 *+B4[0], A6
        MVK 1, A0                   ; => MVK .S1 1, A0
||      B 0x40                      ; => B .S2 0x00000040
        ADD .2 B1, B2, B3           ; => ADD .L2 B1, B2, B3
        ADD .L1 A1, B2, A3          ; => ADD .L1X A1, B2, A3
        MV A1, A2 || MV A3, A4      ; => OR .L1 0, A1, A2 => OR .S1 0, A3, A4

;;; sources in the other order
        ADD .L1 A1, 5, A2           ; => ADD .L1 5, A1, A2
        ADD .D1 20, A1, A2          ; => ADD .D1 A1, 20, A2
        ADD .D1 A1, -20, A2         ; => SUB .D1 A1, 20, A2
        ADD .D2 -1, B0, B0          ; => SUB .D2 B0, 1, B0
        ADD .L1X B1, A1, A2         ; => ADD .L1X A1, B1, A2
        ADD .L1 A5:A4, A1, A3:A2    ; => ADD .L1 A1, A5:A4, A3:A2
        AND .S1 A1, 0xFFFFFFF0, A2  ; => AND .S1 -16, A1, A2
        CMPGT .L1 A4, 5, A0         ; => CMPLT .L1 5, A4, A0
        CMPLTU .L1 A4, 5, A0        ; => CMPGTU .L1 5, A4, A0
        MPY .M1 A1, 3, A2           ; => MPY .M1 3, A1, A2
        MPYHULS .M1X B1, A1, A2     ; => MPYLSHU .M1X A1, B1, A2
        SSUB .L1 A1, 3, A2          ; => SADD .L1 -3, A1, A2

;;; addresses
        LDW .D1 *A4++, A5           ; => LDW .D1T1 *A4++[1], A5
        LDH .D1 *-- A4 (6), B5      ; => LDH .D1T2 *--A4[3], B5
        LDB .D1 *A4[A6], A5         ; => LDB .D1T1 *+A4[A6], A5
        LDW .D1 *+A4[-2], A5        ; => LDW .D1T1 *-A4[2], A5
        STW .D2 A5, *+B15(4*(99+1)) ; => STW .D2T1 A5, *+B15[100]

;;; 32-bit constants before and after MVKL
        MVK .S1 0x12348765, A1      ; => MVK .S1 -30875, A1
        MVKH .S1 0x12348765, A1     ; => MVKH .S1 0x12340000, A1
        MVKLH .S1 0xFFFF, A1        ; => MVKH .S1 0xffff0000, A1

;;; constants and precedence (SPRU186N 3.6, 3.9)
        .data
        .byte 0100000b, 226q, 010, 0Fh, 0x78, 'a', '''', ';'  ; bytes: 20 96 08 0f 78 61 27 3b
        .byte 8 + 4 / 2, 8 / 4 * 2, 1 + 1 << 2, 6 & 3 | 8     ; bytes: 0a 04 08 0a
        .byte -7 / 2, -7 % 2, 2 = 2, !5, ~0 & 3, 10 * 0.55    ; bytes: fd ff 01 00 03 05

;;; data aligns itself, and strings have no end mark
        .data
        .string "a""\", 0           ; bytes: 61 22 5c 00
        .byte 1                     ; bytes: 01 00
        .half -2                    ; bytes: fe ff
        .byte 2                     ; bytes: 02 00 00 00
here    .word here - start + 1      ; bytes: 05 00 00 00
        .float 1.5, -2              ; bytes: 00 00 c0 3f 00 00 00 c0
        .double 1.0                 ; bytes: 00 00 00 00 00 00 f0 3f
start   .set here - 4
        .space 3                    ; bytes: 00 00 00
        .align 8                    ; bytes: 00 00 00 00 00
        .cstring "a\n"              ; bytes: 61 0a 00

;;; fields (SPRU186N figure 4-2)
        .data
        .field 3, 4
        .field 8, 5
        .field 16, 7                ; bytes: 83 20 00 00
        .field 1, 20                ; bytes: 01 00 00 00
        .field 7                    ; bytes: 07 00 00 00

;;; names for registers and values
        .asg A4, sum
        .asg "*+B15(8)", LOCAL
        .asg B0, b
ptr     .set A5
acc     .equ A7:A6
count   .equ last - 1
  [b]   LDW .D2 LOCAL, sum          ; => [B0] LDW .D2T1 *+B15[2], A4
        LDH .D1 *ptr++[count], sum  ; => LDH .D1T1 *A5++[9], A4
        ADD .L1 sum, acc, acc       ; => ADD .L1 A4, A7:A6, A7:A6
        b .S2 B3                    ; => B .S2 B3
        MVK .S1 size / 2, A0        ; => MVK .S1 3, A0
last    .set 10
        .data
table   .half 1, 2, 3               ; bytes: 01 00 02 00 03 00
size    .set $ - table

;;; conditions
N       .set 14
        .if N % 2 = 0
        NOP 2                       ; => NOP 2
        .if $isdefed("missing") | !.TMS320C6200
        this is never read
        .elseif $isdefed("N")
        NOP 3                       ; => NOP 3
        .else
        NOP 4
        .endif
        .else
        NOP 5
        .endif

;;; loops and forced substitution (SPRU186N examples 5-4, 5-7)
        .data
force   .macro x
        .loop 3
PORT:x: .set x*4
        .eval x+1, x
        .endloop
        .endm
        force 0
        .byte PORT0, PORT1, PORT2   ; bytes: 00 04 08
        .eval 1, i
        .loop
        .byte i                     ; bytes: 01 02 04
        .break i = 4
        .eval i * 2, i
        .endloop

;;; macros with lists, recursion and labels of their own
push    .macro list
        .var item
        .loop
        .break ($ismember(item, list) = 0)
        STW item, *B15--[1]
        .endloop
        .endm
down    .macro n
        .if n > 0
again?  B again?
        down n - 1
        .endif
        .endm
        push A0, B1                 ; => STW .D2T1 A0, *B15--[1] => STW .D2T2 B1, *B15--[1]
        DOWN 2                      ; => B .S1 0x00000028 => B .S1 0x0000002c
$1:     B $1                        ; => B .S1 0x00000030
        .newblock
$1      B $1                        ; => B .S1 0x00000034
        NOP                         ; => NOP 1
||      B $                         ; => B .S1 0x00000038
        .end
        not read

;;; a macro that assigns to its caller's symbol (SPRU186N example 5-9)
        .data
substr  .macro start, strg1, strg2, pos
        .var len1, len2, i, tmp
        .eval 0, pos
        .eval start, i
        .eval $symlen(strg1), len1
        .eval $symlen(strg2), len2
        .loop
        .break i = (len2 - len1 + 1)
        .asg ":strg2(i,len1):", tmp
        .if $symcmp(strg1,tmp) = 0
        .eval i, pos
        .break
        .endif
        .eval i + 1, i
        .endloop
        .endm
        .asg 0, pos
        .asg "ar1 ar2 ar3 ar4", regs
        substr 1, "ar2", regs, pos
        .byte pos                   ; bytes: 05

;;; opcodes as words, and text pasted from a manual
        .text
    BACK .set 0x000C0362
        .word BACK                  ; => B .S2 B3
        .sect "more"
        LDW .D1X *– –A4, B5         ; => LDW .D1T2 *--A4[1], B5

;;; structures (SPRU186N 3.8.3)
item    .struct
flag    .byte
value   .int
delta   .half 2
i_len   .endstruct
array   .tag item
        .data
array   .byte item.value, item.delta, i_len, array.delta - array ; bytes: 04 08 0c 08

;;; a table from the built-in functions
        .const
        .eval 0, i
        .loop 4
        .half $round(32767 * $sin(i * 0.7853981634))  ; bytes: 00 00 82 5a ff 7f 82 5a
        .eval i + 1, i
        .endloop
        .byte $cvi($pow(1 + 1, $max(2, 3)) + 1), -$min(1, 2) * 2 ; bytes: 09 fe

;;; the output of TI's assembly optimizer
        .if __TI_EABI__
        .map sum/A4, sum'/B4
        .map i'/B0
  [i']  ADD .L1X sum, sum', sum     ; => [B0] ADD .L1X A4, B4, A4
        .clearmap
        .label sum
        B sum                       ; => B .S1 0x00000024
        .endif

;;; GNU's dialect
        .section .text.f,"ax",@progbits
        .macro twice register, step=1
        .rept 2
        addk .s1 \step, \register
        .endr
        .endm
        .set n, 1
1:      twice a1                    ; => ADDK .S1 1, A1 => ADDK .S1 1, A1
        .set n, n + 1
        twice a2, n                 ; => ADDK .S1 2, A2 => ADDK .S1 2, A2
        b .s1 1b                    ; => B .S1 0x00000020
        b .L2                       ; => B .S1 0x00000038
.L2:    b .s1 1f                    ; => B .S1 0x0000003c
1:      nop                         ; => NOP 1
        .data
        .string "a\101\"\n"         ; bytes: 61 41 22 0a 00
        .word 1 + 1 << 2            ; bytes: 05 00 00 00
        .align 2                    ; bytes: 00 00 00
        .fill 2, 2, 7               ; bytes: 07 00 07 00

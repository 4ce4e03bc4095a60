@ Each stream is `void name(void *destination, const void *source, int size)`, and moves 64 bytes a trip.
    .syntax unified

.macro stream name, backwards=0
    .type \name, %function
\name:
    push    {r4-r11}
.if \backwards
    sub     r12, r2, #32
    add     r0, r0, r12
    add     r1, r1, r12
    mov     r12, #-32
.endif
1:
.endm

.macro repeat
    subs    r2, r2, #64
    bgt     1b
    pop     {r4-r11}
    bx      lr
.endm

.macro sum_line
    vld1.32 {q0, q1}, [r1]!
    vld1.32 {q2, q3}, [r1]!
.irp pair, "q8, q0", "q9, q1", "q10, q2", "q11, q3"
    vadd.i32 \pair
.endr
.endm

.macro copy_line step
.rept 2
    vld1.8  {q0, q1}, [r1]\step
    vst1.8  {q0, q1}, [r0:256]\step
.endr
.endm

stream read
    sum_line
repeat

stream read_preloaded
    sum_line
    pld     [r1, #512]
repeat

stream copy
    copy_line !
repeat

stream copy_preloaded
    pld     [r1, #256]
    copy_line !
repeat

stream copy_backwards, 1
    copy_line ", r12"
repeat

stream copy_backwards_preloaded, 1
    pld     [r1, #-256]
    copy_line ", r12"
repeat

stream copy_vfp
    vldm    r1!, {d0-d7}
    vstm    r0!, {d0-d7}
repeat

stream fill
    vst1.8  {q0, q1}, [r0:256]!
    vst1.8  {q0, q1}, [r0:256]!
repeat

stream fill_backwards, 1
    vst1.8  {q0, q1}, [r0:256], r12
    vst1.8  {q0, q1}, [r0:256], r12
repeat

stream fill_pairs
.rept 8
    strd    r4, r5, [r0], #8
.endr
repeat

stream fill_multiple
    stm     r0!, {r4-r11}
    stm     r0!, {r4-r11}
repeat

/* Provides: __aeabi_uldivmod __aeabi_ldivmod __aeabi_idiv __aeabi_uidiv __aeabi_idivmod __aeabi_uidivmod */
/* The run-time ABI returns a quotient and a remainder in registers, which C cannot express. */
    .syntax unified

    .macro function name
    .global \name
    .type \name, %function
\name:
    .endm

    .macro divide64 name, helper
    function \name
    push {r4, lr}
    sub sp, sp, #16
    add r4, sp, #8
    str r4, [sp]
    bl \helper
    ldrd r2, r3, [sp, #8]
    add sp, sp, #16
    pop {r4, pc}
    .endm

    .macro divide32 name, instruction
    function \name
    function \name\()mod
    \instruction r2, r0, r1
    mls r1, r2, r1, r0
    mov r0, r2
    bx lr
    .endm

    divide64 __aeabi_uldivmod, __udivmoddi4
    divide64 __aeabi_ldivmod, __divmoddi4
    divide32 __aeabi_uidiv, udiv
    divide32 __aeabi_idiv, sdiv

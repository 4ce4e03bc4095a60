/* options, files and libraries */
-c -l rts6201.lib -o a.out -m a.map
-stack 0x800  // bytes
--heap_size=400h
f.obj ..\lib\vectors.obj
_limit = ~0xF & 255;

MEMORY {
    PMEM:  o = 00000000h   l = 00010000h
    SRAM (RWX) : org = 0x400000, len = 256K
    EXT:   origin = 0x02000000 length = 0x1000000
    LOW:   o = 0x80000000, l = 0x1000
    HIGH:  o = end(LOW), l = 0x10000 - size(LOW)
}

SECTIONS
{
    .text   : load = EXT, run = PMEM, RUN_START(_code), SIZE(_code_bytes)
    .cinit  :> LOW
    .mine   : { . += 0x20; _mark = .; f.obj(fast) } > SRAM
    tables  : {} align(128) > LOW | HIGH
    GROUP   : 0x02000100 { .bss .far }
    .stack  >  HIGH  PAGE 0
    .vers (COPY): {}
}

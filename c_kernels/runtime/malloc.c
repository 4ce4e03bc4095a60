/* Provides: free calloc realloc aligned_alloc memalign posix_memalign */
/* First fit over a free list kept in address order, so that neighbours merge. */
#include <stdint.h>
#include <string.h>

#include "service.h"

/* Filled in by the simulator before the first call. `top` only grows, so it gives the heap's peak. */
struct { char *top, *end; } __ts_heap;

typedef struct Block {
    size_t size;        /* header included */
    struct Block *next; /* the block itself while it is in use */
} Block;

static Block *free_list;

static Block *after(Block *block) { return (Block *)((char *)block + block->size); }

static void *take(Block *block)
{
    block->next = block;
    return block + 1;
}

static void *refuse(size_t size)
{
    __ts_service(TS_OUT_OF_HEAP, 0, size > UINT32_MAX ? UINT32_MAX : size);
    return 0;
}

void *malloc(size_t wanted)
{
    if (wanted > SIZE_MAX / 2) return refuse(wanted);
    size_t size = (wanted + 2 * sizeof(Block) - 1) & -sizeof(Block);
    Block **link = &free_list;
    for (Block *block; (block = *link); link = &block->next) {
        if (block->size >= size) {
            Block *rest = block->next;
            if (block->size > size) {
                rest = (Block *)((char *)block + size);
                *rest = (Block){block->size - size, block->next};
            }
            *link = rest;
            block->size = size;
            return take(block);
        }
        if ((char *)after(block) == __ts_heap.top) break; /* the last block can grow */
    }
    Block *block = *link ? *link : (Block *)__ts_heap.top;
    if (size > (size_t)(__ts_heap.end - (char *)block)) return refuse(wanted);
    *link = 0;
    block->size = size;
    __ts_heap.top = (char *)after(block);
    return take(block);
}

void free(void *memory)
{
    if (!memory) return;
    Block *block = (Block *)memory - 1, *before = 0, **link = &free_list;
    if (block->next != block) __ts_service(TS_BAD_FREE, memory, 0);
    for (; *link && *link < block; link = &before->next) before = *link;
    block->next = *link;
    *link = block;
    if (after(block) == block->next) *block = (Block){block->size + block->next->size, block->next->next};
    if (before && after(before) == block) *before = (Block){before->size + block->size, block->next};
}

void *calloc(size_t count, size_t size)
{
    if (size && count > SIZE_MAX / size) return refuse(SIZE_MAX);
    void *memory = malloc(count * size);
    return memory ? memset(memory, 0, count * size) : 0;
}

void *realloc(void *old, size_t size)
{
    size_t held = old ? ((Block *)old - 1)->size - sizeof(Block) : 0;
    if (old && size <= held) return old;
    void *memory = malloc(size);
    if (memory && old) {
        memcpy(memory, old, held);
        free(old);
    }
    return memory;
}

void *aligned_alloc(size_t alignment, size_t size)
{
    if (size > SIZE_MAX / 2) return refuse(size);
    char *memory = malloc(size + alignment);
    size_t gap = -(uintptr_t)memory & (alignment - 1);
    if (!gap) return memory;
    Block *front = (Block *)memory - 1, *block = (Block *)(memory + gap) - 1;
    block->size = front->size - gap;
    front->size = gap;
    free(memory);
    return take(block);
}

void *memalign(size_t alignment, size_t size) { return aligned_alloc(alignment, size); }

int posix_memalign(void **result, size_t alignment, size_t size)
{
    enum { ENOMEM = 12 };
    return (*result = aligned_alloc(alignment, size)) ? 0 : ENOMEM;
}

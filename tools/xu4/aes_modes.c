/* Drives OpenSSL's block function over a buffer, in place. */
#include <stdint.h>

static uint32_t schedule[61];
int AES_set_encrypt_key(const uint8_t *key, int bits, uint32_t *schedule);
void AES_encrypt(const uint8_t *in, uint8_t *out, const uint32_t *schedule);

void set_key(const uint8_t *key, int bits) { AES_set_encrypt_key(key, bits, schedule); }

void ecb(uint8_t *data, int size)
{
    for (int at = 0; at < size; at += 16)
        AES_encrypt(data + at, data + at, schedule);
}

/* OpenSSL takes 32-bit ARM to need aligned words, and so has a word loop for aligned buffers like this one. */
void cbc(uint8_t *data, int size)
{
    static const uint32_t first[4];
    const volatile uint32_t *previous = first;
    for (uint32_t *block = (uint32_t *)data; size > 0; size -= 16, previous = block, block += 4) {
        for (int word = 0; word < 4; word++)
            block[word] ^= previous[word];
        AES_encrypt((uint8_t *)block, (uint8_t *)block, schedule);
    }
}

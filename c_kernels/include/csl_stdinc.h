/* The Chip Support Library's types. */
#ifndef TS_CSL_STDINC_H
#define TS_CSL_STDINC_H

typedef unsigned char Uint8;
typedef unsigned short Uint16;
typedef unsigned int Uint32;
typedef signed char Int8;
typedef short Int16;
typedef int Int32;

#ifndef TRUE
#define TRUE 1
#define FALSE 0
#endif

#define INV ((void *)-1)

#endif
